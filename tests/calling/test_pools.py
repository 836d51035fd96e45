"""Pools, primers and the consensus."""

import subprocess

import numpy as np
import pysam
import pytest

import allelic
from allelic.calling.model.artefacts import LIBRARY
from allelic.cli import main
from allelic.simulate import INSTRUMENTS, simulate
from tests.calling.support import Bench, body, call_case, other_base, parse, passing, random_bases
from tests.calling.test_variants import edited, snv

AT = 1500


def snvs_of(path):
    with pysam.VariantFile(path) as records:
        return {(r.pos, r.alts[0]) for r in records if len(r.ref) == len(r.alts[0]) == 1}


def sequences(path):
    entries = (entry.partition("\n") for entry in path.read_text().split(">")[1:])
    return {name: text.replace("\n", "") for name, _, text in entries}


@pytest.fixture(scope="module")
def strains(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strains")
    return simulate(folder, length=20_000, ploidy=1, mixture=0.03, heterozygosity=0.01, depth=800)


def test_a_minor_strain_is_found_and_its_intervals_cover(strains, tmp_path):
    major, minor = (snvs_of(strains.folder / name) for name in ("truth.vcf.gz", "other.vcf.gz"))
    _, records = call_case(strains, tmp_path / "calls.vcf", ploidy="pool")
    called = {(r.position, r.alts[0]): r for r in passing(records) if len(r.ref) == len(r.alts[0])}
    assert len(minor - major) > 50
    assert len((major | minor) ^ called.keys()) <= 0.02 * len(called)
    true = {site: 0.97 * (site in major) + 0.03 * (site in minor) for site in major ^ minor}
    found = [(true[site], called[site]) for site in true.keys() & called.keys()]
    assert all(record["GT"] == str(round(fraction)) for fraction, record in found)
    bounds = [
        (float(r["AF_LOW"].split(",")[0]), f, float(r["AF_HIGH"].split(",")[0])) for f, r in found
    ]
    assert 0.9 < np.mean([low <= fraction <= high for low, fraction, high in bounds]) < 0.995


def test_minor_alleles_stand_out_of_damage_and_raise_no_rate_of_artefacts(tmp_path):
    instrument = INSTRUMENTS["short"]._replace(deamination=0.01)
    options = {"heterozygosity": 0.01, "instrument": instrument}
    case = simulate(tmp_path, length=20_000, ploidy=1, mixture=0.25, depth=400, **options)
    summary, records = call_case(case, tmp_path / "calls.vcf", ploidy="pool")
    major, minor = (snvs_of(tmp_path / name) for name in ("truth.vcf.gz", "other.vcf.gz"))
    called = {(r.position, r.alts[0]) for r in passing(records) if len(r.ref) == len(r.alts[0])}
    assert len(minor - major) > 50
    assert len((major | minor) ^ called) <= 0.02 * len(called)
    assert (summary.model.libraries["artefact_rate"] < 2 * LIBRARY.priors(1)["artefact_rate"]).all()


def test_a_minor_indel_in_a_deep_repeat_is_not_taken_for_stutter(tmp_path):
    runs = (f"{random_bases(150, size)}G{'T' * size}G" for size in (10, 9, 11, 12, 8))
    bench = Bench(tmp_path, "".join(runs) + random_bases(150, 1))
    for copy in range(10):
        bench.cover([(151, 0, "T")] if copy == 0 else [], step=1)
    [record] = passing(bench.call(ploidy="pool"))
    assert float(record["AF"]) == pytest.approx(0.1, abs=0.03)


def test_a_long_deletion_in_a_tenth_of_a_pool_is_assembled(bench):
    for copy in range(10):
        bench.cover([(AT, 300, "")] * (copy == 0), step=3, length=150, clip=True)
    [record] = passing(bench.call(ploidy="pool"))
    assert len(record.ref) - len(record.alts[0]) == 300
    assert float(record["AF"]) == pytest.approx(0.1, abs=0.04)


def test_an_error_on_a_minor_allele_does_not_make_that_an_artefact(bench):
    insertion, span = (AT, 0, "CTATG"), (AT - 200, AT + 100)
    for copy in range(40):
        bench.cover([insertion] * (copy < 2), step=1, span=span)
    bench.cover([snv(bench, AT - 6), insertion], step=1, span=(AT - 50, AT - 47))
    qualities = [float(r.quality) for r in passing(bench.call(ploidy="pool")) if len(r.alts[0]) > 5]
    assert len(qualities) == 1
    assert qualities[0] > 30


def test_a_minor_allele_that_an_artefact_explains_keeps_its_record(bench):
    for copy in range(20):
        bench.cover([snv(bench, AT)] * (copy == 0), step=3, flag=0 if copy == 0 else None)
    [record] = bench.call(ploidy="pool")
    assert (record.filter, record["ADR"].split(",")[1]) == ("Strand", "0")


def test_a_pool_gives_the_same_records_however_it_is_split(strains, tmp_path, request):
    call_case(strains, tmp_path / "whole.vcf", ploidy="pool", consensus=tmp_path / "whole.fa")
    request.getfixturevalue("tiny_shards")
    call_case(strains, tmp_path / "split.vcf", ploidy="pool", consensus=tmp_path / "split.fa")
    assert body(tmp_path / "split.vcf") == body(tmp_path / "whole.vcf")
    assert (tmp_path / "split.fa").read_text() == (tmp_path / "whole.fa").read_text()


def test_noise_is_not_called_and_sets_what_can_be_seen(tmp_path, capsys):
    limits = []
    for damage in (0, 0.01):
        instrument = INSTRUMENTS["short"]._replace(damage=damage)
        case = simulate(
            tmp_path / str(damage), length=8000, heterozygosity=0, depth=2000, instrument=instrument
        )
        output = case.folder / "calls.vcf"
        main(
            [
                "call",
                str(case.reads),
                "-f",
                str(case.reference),
                "--ploidy",
                "pool",
                "-o",
                str(output),
            ]
        )
        assert len(passing(parse(output))) <= 1
        limits.append(float(capsys.readouterr().err.split("down to about ")[1].split("%")[0]))
    assert 0.1 < limits[0] < 0.6 < limits[1] < 3


def test_damage_to_neighbouring_bases_is_not_called(bench):
    rng, damaged = np.random.default_rng(0), {"C": "T", "G": "A"}
    for start in rng.integers(500, 2400, 40_000).tolist():
        bases = list(bench.reference[start : start + 100])
        for at in rng.integers(0, 100, rng.poisson(0.4)):
            bases[at] = damaged.get(bases[at], bases[at])
        bench.add(start, "100M", "".join(bases), flag=16 * int(rng.integers(2)))
    assert len(passing(bench.call(ploidy="pool"))) <= 1


def test_a_minor_allele_on_one_strand_is_not_called(bench):
    for _ in range(10):
        bench.cover(step=1, span=(1300, 1700))
    bench.cover([snv(bench, AT)], span=(1410, 1490), step=2, flag=0)
    bench.cover([snv(bench, AT + 120)], span=(1530, 1610), step=2)
    assert [record.position for record in passing(bench.call(ploidy="pool"))] == [AT + 121]


def test_a_table_makes_some_samples_and_places_pools(tmp_path):
    bams = []
    for name in ("mixed", "plain"):
        bench = Bench(tmp_path)
        for _ in range(2):
            bench.cover(step=1)
        bench.cover([snv(bench, 500), snv(bench, AT)], step=7)
        bams.append(bench.write(name))
    (tmp_path / "ploidy.txt").write_text("c 1000 3000 mixed Pool\n")
    frame = allelic.call(bams, reference=tmp_path / "ref.fa", ploidy=tmp_path / "ploidy.txt")
    assert frame.select("POS", "FILTER", "GT").rows() == [
        (AT + 1, "PASS", "0"),
        (AT + 1, "PASS", "0/0"),
    ]
    assert frame["FORMAT_AF"].list.first().to_list() == [pytest.approx(14 / 214, rel=0.1), None]


def tiled_amplicons(bench, edits, copies=(40, 40), trimmed=False):
    """Two amplicons whose primers, of 24 bases, lie inside each other."""
    sample, rows = edited(bench, edits), []
    for number, (start, count) in enumerate(zip((1300, 1450), copies, strict=True)):
        end = start + 250
        bases = bench.reference[start : start + 24] + sample[start + 24 : end - 24]
        for index in range(count):
            place = (start + 24, "24S202M24S") if trimmed else (start, "250M")
            bench.add(*place, bases + bench.reference[end - 24 : end], flag=16 * (index % 2))
        rows += [
            f"c\t{start}\t{start + 24}\ta_{number}_LEFT\t1\t+",
            f"c\t{end - 24}\t{end}\ta_{number}_RIGHT\t1\t-",
        ]
    (bench.folder / "primers.bed").write_text("\n".join(rows) + "\n")
    return bench.folder / "primers.bed"


@pytest.mark.parametrize("how", ["named", "unnamed", "trimmed"])
@pytest.mark.parametrize("ploidy", [1, 2, "pool"])
def test_a_primer_does_not_hide_a_variant(bench, how, ploidy):
    scheme = tiled_amplicons(bench, [snv(bench, 1460), snv(bench, 1540)], trimmed=how == "trimmed")
    records = bench.call(ploidy=ploidy, primers=None if how == "unnamed" else scheme)
    assert [(r.position, r.filter, r["AD"]) for r in records] == [
        (1461, "PASS", "0,40"),
        (1541, "PASS", "0,40"),
    ]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: (
            "chrom,start,end,name,pool,strand\r\n" + text.replace("\t", ",").replace("\n", "\r\n")
        ),
        lambda text: text.replace("\t+", "").replace("\t-", "").lower(),
        lambda text: "track name=x\n" + text.replace("_LEFT", "").replace("_RIGHT", ""),
    ],
    ids=["csv", "no strand", "no side"],
)
def test_primers_as_people_save_them(bench, rewrite):
    scheme = tiled_amplicons(bench, [snv(bench, 1460)], copies=(6, 40))
    scheme.write_text(rewrite(scheme.read_text()), newline="")
    assert [record["AD"] for record in bench.call(ploidy=1, primers=scheme)] == ["0,6"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("c\t100\t500\tamplicon\n", "not the amplicons"),
        ("x\t1\t20\n", "x"),
        ("title\n", "no primers"),
        ("c\t1\t20\nc\tone\t2\n", "line 2"),
    ],
)
def test_a_bad_scheme_is_refused(bench, tmp_path, text, message):
    bench.cover()
    (tmp_path / "primers.bed").write_text(text)
    with pytest.raises(allelic.AllelicError, match=message):
        bench.call(primers=tmp_path / "primers.bed")


def test_a_dropout_is_reported_and_is_not_the_reference(bench, tmp_path):
    scheme = tiled_amplicons(bench, [snv(bench, 1400)], copies=(40, 2))
    bench.call(
        ploidy="pool", primers=scheme, consensus=tmp_path / "c.fa", report=tmp_path / "r.html"
    )
    inside = edited(bench, [snv(bench, 1400)])[1324:1526]
    assert sequences(tmp_path / "c.fa") == {"c": "N" * 1324 + inside + "N" * (3000 - 1526)}
    report = (tmp_path / "r.html").read_text()
    assert "1 of 2 amplicons dropped out" in report
    assert "a_1" in report


def test_a_diploids_consensus_has_iupac_codes_and_its_shared_indels(bench, tmp_path):
    shared = [snv(bench, 600), (900, 5, ""), (1200, 0, "TTAGG")]
    bench.cover([*shared, snv(bench, AT), (2000, 3, "")], step=5)
    bench.cover(shared, step=5)
    bench.call(consensus=tmp_path / "c.fa")
    code = {"AC": "M", "GT": "K"}[
        "".join(sorted(bench.reference[AT] + other_base(bench.reference[AT])))
    ]
    assert (
        sequences(tmp_path / "c.fa")["c"][100:-100]
        == edited(bench, [*shared, (AT, 1, code)])[100:-100]
    )


@pytest.mark.parametrize("ploidy", [1, "pool"])
@pytest.mark.parametrize(("carriers", "shown"), [(2, "REF"), (5, "both"), (8, "ALT")])
def test_only_an_even_mixture_is_ambiguous(bench, tmp_path, ploidy, carriers, shown):
    for number in range(10):
        bench.cover([snv(bench, AT)] * (number < carriers), span=(1300 + number, 1700))
    bench.call(ploidy=ploidy, consensus=tmp_path / "c.fa")
    ref = bench.reference[AT]
    expected = {"REF": ref, "ALT": other_base(ref), "both": "M" if ref in "AC" else "K"}
    assert sequences(tmp_path / "c.fa")["c"][AT] == expected[shown]


def test_a_simulated_haploids_consensus_is_its_genome(tmp_path, program):
    case = simulate(tmp_path, length=60_000, contigs=2, ploidy=1, heterozygosity=0.003, depth=40)
    call_case(case, tmp_path / "calls.vcf", ploidy=1, consensus=tmp_path / "ours.fa")
    words = [
        program("bcftools"),
        "consensus",
        "-f",
        case.reference,
        case.truth,
        "-o",
        tmp_path / "true.fa",
    ]
    subprocess.run(words, check=True, capture_output=True)
    ours, true = (sequences(tmp_path / name) for name in ("ours.fa", "true.fa"))
    assert list(ours) == list(true)
    for name, sequence in ours.items():
        assert sequence.count("N") < 0.01 * len(sequence)
        assert all(stretch in true[name] for stretch in sequence.split("N"))


def test_each_sample_has_its_consensus(tmp_path):
    bams = []
    for name, edits in (("a", [(AT, 2, "")]), ("../b", [])):
        (bench := Bench(tmp_path)).cover(edits, step=4)
        bams.append(bench.write(name[-1], header=f"@RG\tID:1\tSM:{name}\n"))
    for path in ("all.fa", "{sample}.fa"):
        allelic.call(bams, reference=tmp_path / "ref.fa", ploidy=1, consensus=tmp_path / path)
    together = sequences(tmp_path / "all.fa")
    assert {name: len(text) for name, text in together.items()} == {"a/c": 2998, "../b/c": 3000}
    assert sequences(tmp_path / "a.fa") == {"c": together["a/c"]}
    assert sequences(tmp_path / "%2E.%2Fb.fa") == {"c": together["../b/c"]}
