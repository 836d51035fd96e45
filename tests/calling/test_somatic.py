"""``somatic``, on simulated pairs and on real reads."""

import gzip
import json
import subprocess

import numpy as np
import pysam
import pysam.bcftools
import pytest

import allelic
from allelic.calling.model.mutations import SUBSTITUTIONS
from allelic.cli import main
from allelic.simulate import Case, simulate_tumour
from benchmarks.alleles import passing_alleles
from tests.calling.support import Bench, body, other_base, parse, passing

AT = 1500


def run(case, output, **options):
    options = {"normal": case.normal} | options
    return allelic.somatic(case.tumour, reference=case.reference, output=output, **options)


def mistakes(case, calls):
    """Missed and false alleles, and the number of true ones."""
    true, called = (set(passing_alleles(case, path, calls.parent)) for path in (case.truth, calls))
    return len(true - called), len(called - true), len(true)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return simulate_tumour(tmp_path_factory.mktemp("pair"))


@pytest.fixture(scope="module")
def calls(pair):
    path = pair.folder / "calls.vcf"
    return path, run(pair, path, threads=1)


def test_mutations_are_found_and_inherited_alleles_are_not(pair, calls):
    path, summary = calls
    missed, false, true = mistakes(pair, path)
    assert true > 130
    assert missed <= 0.05 * true
    assert false <= 2
    assert summary.purity == pytest.approx(0.6, abs=0.05)
    assert (summary.tumour_in_normal, summary.contamination) == (0, 0)
    assert not summary.looks_swapped
    assert summary.mutations_per_megabase == pytest.approx(true / 0.15, rel=0.1)


def test_the_intervals_hold_the_true_fractions(calls):
    records = passing(parse(calls[0]))
    covered = [
        any(float(r["AF_LOW"]) <= true <= float(r["AF_HIGH"]) for true in (0.3, 0.12))
        for r in records
    ]
    assert np.mean(covered) > 0.9
    assert {(r["GT"], r.samples[1]["GT"]) for r in records} == {("0/1", "0/0")}


def test_the_spectrum_counts_each_snv_in_its_context(pair, calls):
    expected, complements = dict.fromkeys(SUBSTITUTIONS, 0), str.maketrans("ACGT", "TGCA")
    with pysam.FastaFile(pair.reference) as fasta:
        for record in passing(parse(calls[0])):
            if len(record.ref) == len(record.alts[0]) == 1:
                around = fasta.fetch(record.contig, record.position - 2, record.position + 1)
                alt = record.alts[0]
                if record.ref in "AG":
                    around, alt = around.translate(complements)[::-1], alt.translate(complements)
                expected[f"{around[0]}[{around[1]}>{alt}]{around[2]}"] += 1
    assert calls[1].spectrum == expected


def test_any_split_gives_the_same_records_and_fit(pair, calls, tmp_path, tiny_shards):
    assert vars(run(pair, tmp_path / "split.vcf")) == vars(calls[1])
    assert body(tmp_path / "split.vcf") == body(calls[0])


def test_the_frame_holds_the_records(pair, calls):
    frame = allelic.somatic(pair.tumour, normal=pair.normal, reference=pair.reference)
    tumour = frame.filter(SAMPLE="tumour").select("POS", "FILTER", "AD").rows()
    assert tumour == [
        (r.position, r.filter, [*map(int, r["AD"].split(","))]) for r in parse(calls[0])
    ]


def test_the_command_writes_its_files(pair, calls, tmp_path, capsys, program):
    vcf, fit, report = (tmp_path / name for name in ("out.bcf", "fit.json", "report.html"))
    words = ["somatic", pair.tumour, "--normal", pair.normal, "-f", pair.reference]
    assert main([*map(str, [*words, "-o", vcf, "--json", fit, "--report", report])]) == 0
    assert f"purity {calls[1].purity:.0%}" in capsys.readouterr().err
    assert json.loads(fit.read_text())["purity"] == calls[1].purity
    assert report.read_text().count("<figure>") == 3
    check = [program("bcftools"), "norm", "-c", "e", "-f", pair.reference, vcf]
    assert b"##tumor_sample=tumour" in subprocess.run(check, capture_output=True, check=True).stdout

    record = passing(parse(calls[0]))[0]
    assert main([*map(str, words), "--explain", f"{record.contig}:{record.position}"]) == 0
    assert f"{record.ref}>{record.alts[0]} is PASS" in capsys.readouterr().out


def test_a_damaged_tumour_without_mutations_gets_no_calls(tmp_path):
    case = simulate_tumour(tmp_path, mutations=0, purity=0.95, deamination=0.01, normal_depth=8)
    summary = run(case, tmp_path / "out.vcf")
    assert passing(parse(tmp_path / "out.vcf")) == []
    assert summary.libraries[0]["deamination"] == pytest.approx(0.01, rel=0.1)
    assert summary.libraries[1]["deamination"] == 0
    assert (summary.purity, summary.tumour_in_normal, summary.looks_swapped) == (None, None, False)


def test_a_leak_into_the_normal_and_a_stranger_in_the_tumour_are_fitted(tmp_path):
    case = simulate_tumour(tmp_path, purity=0.9, tumour_in_normal=0.15, contamination=0.06)
    summary = run(case, tmp_path / "out.vcf")
    missed, false, true = mistakes(case, tmp_path / "out.vcf")
    assert summary.tumour_in_normal == pytest.approx(0.15, abs=0.04)
    assert summary.contamination == pytest.approx(0.06, abs=0.02)
    assert summary.filtered["Contamination"] > 5
    assert missed + false <= 0.1 * true
    run(case, tmp_path / "out.vcf", contamination=0)
    assert mistakes(case, tmp_path / "out.vcf")[1] > false + 10


def test_two_people_are_refused(tmp_path):
    case = simulate_tumour(tmp_path, length=60_000, contamination=1, depth=30)
    with pytest.raises(allelic.AllelicError, match="two different people"):
        run(case, tmp_path / "out.vcf", contamination=0)
    assert not (tmp_path / "out.vcf").exists()


def test_a_swapped_pair_is_pointed_out(pair):
    with pytest.warns(allelic.AllelicWarning, match="swapped"):
        allelic.somatic(pair.normal, normal=pair.tumour, reference=pair.reference)


def test_without_a_normal_a_population_tells_inherited_alleles(pair, tmp_path):
    alone = run(pair, tmp_path / "alone.vcf", normal=None)
    missed_alone, false, true = mistakes(pair, tmp_path / "alone.vcf")
    assert false <= 0.05 * true
    assert alone.filtered["Germline"] > 300
    assert (alone.purity, alone.contamination) == (None, None)
    run(pair, tmp_path / "known.vcf", normal=None, known=pair.germline)
    missed, false, _ = mistakes(pair, tmp_path / "known.vcf")
    assert missed + false <= 0.1 * true < missed_alone


def test_alleles_that_a_population_lacks_do_not_make_a_quiet_tumour_mutated(tmp_path):
    case, known = simulate_tumour(tmp_path, length=400_000, mutations=0), tmp_path / "known.vcf"
    lines = gzip.decompress(case.germline.read_bytes()).decode().splitlines(keepends=True)
    known.write_text("".join(line for n, line in enumerate(lines) if line[0] == "#" or n % 25))
    run(case, tmp_path / "out.vcf", normal=None, known=known)
    calls = passing(parse(tmp_path / "out.vcf"))
    # About twenty alleles are unlisted. The simulator's stutter beside an SNV may pass, weakly.
    assert len(calls) <= 2
    assert all(float(call.quality) < 10 and float(call["AF"]) < 0.1 for call in calls)


@pytest.mark.parametrize("form", ["as typed", "bcf", "other contigs too"])
def test_a_population_is_read_in_any_form(pair, tmp_path, form):
    run(pair, tmp_path / "clean.vcf", normal=None, known=pair.germline)
    known, text = tmp_path / "known", gzip.decompress(pair.germline.read_bytes()).decode()
    if form == "bcf":
        pysam.bcftools.view("-Ob", "-o", str(known), str(pair.germline), catch_stdout=False)
    elif form == "as typed":
        known.write_text(text.replace("\n", " \r\n") + "\n  \n")
    else:
        known.write_text(text.replace("\nchr1\t", "\nchr0\t5\t.\tA\tC\nchr1\t"))
    run(pair, tmp_path / "out.vcf", normal=None, known=known)
    assert body(tmp_path / "out.vcf") == body(tmp_path / "clean.vcf")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chr1\t5\tA\tC\n", "not a VCF"),
        ("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n", "lists no"),
        ("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\n1\t5\t.\tA\tC\t.\t.\t.\n", "chr"),
        ("##fileformat=VCFv4.2\nchr1 5 . A C\n", "is not a VCF record"),
    ],
)
def test_a_population_that_cannot_serve_is_refused(pair, tmp_path, text, message):
    (tmp_path / "known.vcf").write_text(text)
    with pytest.raises(allelic.AllelicError, match=message):
        run(pair, tmp_path / "out.vcf", known=tmp_path / "known.vcf")


def bench_pair(folder, tumour, normal, header=""):
    """Each sample is a list of haplotypes' edits, which have 20 reads each."""
    for name, haplotypes in (("tumour", tumour), ("normal", normal)):
        bench = Bench(folder)
        for edits in haplotypes:
            bench.cover(edits, step=5)
        bench.write(name, header)
    return Case(folder)


def changed(bases):
    return "".join(map(other_base, bases))


@pytest.mark.parametrize(
    "kind", ["several bases", "beside an inherited SNV", "in every read", "long deletion"]
)
def test_one_mutation_is_one_record(tmp_path, kind):
    bases = Bench(tmp_path).reference
    one, inherited = [(AT, 1, changed(bases[AT]))], [(AT + 2, 1, changed(bases[AT + 2]))]
    tumour, normal, size, alt = {
        "several bases": ([[], [], [(AT, 3, changed(bases[AT : AT + 3]))]], [[], []], 3, None),
        "beside an inherited SNV": ([[], inherited, one + inherited], [[], inherited], 1, None),
        "in every read": ([one, one], [[], []], 1, None),
        "long deletion": ([[], [], [(AT + 1, 30, "")]], [[], []], 31, bases[AT]),
    }[kind]
    case = bench_pair(tmp_path, tumour, normal)
    run(case, tmp_path / "out.vcf")
    [record], ref = parse(tmp_path / "out.vcf"), bases[AT : AT + size]
    assert (len(record.ref), len(record.alts[0])) == (size, len(alt or ref))
    assert alt or (record.position, record.alts) == (AT + 1, [changed(ref)])
    assert record.filter == "PASS"


def test_a_long_deletion_is_assembled_from_clips(tmp_path):
    for name, copies in (("tumour", 5), ("normal", 2)):
        bench = Bench(tmp_path)
        for copy in range(copies):
            bench.cover([(AT, 300, "")] * (copy == 4), step=8, length=150, clip=True)
        bench.write(name)
    run(Case(tmp_path), tmp_path / "out.vcf")
    [record] = passing(parse(tmp_path / "out.vcf"))
    assert len(record.ref) - len(record.alts[0]) == 300
    assert float(record["AF"]) == pytest.approx(0.2, abs=0.08)


def test_a_rejected_allele_keeps_its_record(tmp_path):
    edit = [(AT, 1, changed(Bench(tmp_path).reference[AT]))]
    run(bench_pair(tmp_path, [[]] * 6 + [edit], [[]] * 6 + [edit]), tmp_path / "out.vcf")
    assert [record.filter for record in parse(tmp_path / "out.vcf")] == ["InNormal"]


def test_roles_come_from_the_files_and_not_from_their_names(tmp_path):
    case = bench_pair(tmp_path, [[]], [[]], header="@RG\tID:a\tSM:patient\n")
    assert run(case, tmp_path / "out.vcf").samples == ("tumour", "normal")
    case = bench_pair(tmp_path, [[]], [[]], header="@RG\tID:a\tSM:one\n@RG\tID:b\tSM:two\n")
    with pytest.raises(allelic.AllelicError, match="holds the samples one and two"):
        run(case, tmp_path / "out.vcf")


@pytest.mark.parametrize("samples", [([[]], []), ([], [[]]), ([], [])])
def test_a_sample_without_reads_gives_no_calls(tmp_path, samples):
    report = tmp_path / "report.html"
    with pytest.warns(allelic.AllelicWarning, match="the normal has no reads where"):
        summary = run(bench_pair(tmp_path, *samples), tmp_path / "out.vcf", report=report)
    assert (body(tmp_path / "out.vcf"), summary.callable_bases) == ([], 0)


@pytest.mark.parametrize(
    ("name", "most", "options"),
    [
        ("dream2", 2, {}),
        ("virtual-novaseq", 9, {"contamination": 0}),
        ("null-hiseqx", 0, {}),
        ("amplicon-pair", 2, {}),
    ],
)
def test_real_reads(data, tmp_path, name, most, options):
    case = Case(data / "somatic" / name)
    run(case, tmp_path / "out.vcf", **options)
    assert sum(mistakes(case, tmp_path / "out.vcf")[:2]) <= most


def test_a_real_stranger_is_measured(data, tmp_path):
    summary = run(Case(data / "somatic" / "virtual-novaseq"), tmp_path / "out.vcf")
    assert summary.contamination == pytest.approx(0.44, abs=0.1)
