"""The checks on each sample: contamination, sex and relatives."""

import json
import math

import numpy as np
import pysam
import pytest

import allelic
from allelic.calling.calibration import em, survey
from allelic.calling.checks import markers
from allelic.calling.checks.contamination import Contamination
from allelic.calling.checks.kinship import find_relatives
from allelic.calling.checks.markers import Markers
from allelic.calling.checks.pairs import carriers_of, fit_pair
from allelic.calling.checks.pedigree import check_pedigree
from allelic.cli import main
from allelic.genetics.pedigree import Pedigree
from allelic.simulate import simulate
from tests.calling.support import body, call_case, errors, other_base

VARIED = {"length": 100_000, "heterozygosity": 0.01, "indel_share": 0}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("mixed"), mixture=0.2, **VARIED)


@pytest.fixture(scope="module")
def mixed_calls(mixed):
    path = mixed.folder / "calls.vcf"
    return path, call_case(mixed, path, save_model=mixed.folder / "model.json")[0]


def test_contamination_is_measured_and_allowed_for(mixed, mixed_calls, tmp_path, monkeypatch):
    path, summary = mixed_calls
    assert summary.checks.samples[0].contamination == pytest.approx(0.2, abs=0.02)
    monkeypatch.setattr(em, "estimate_contamination", lambda *_: [Contamination(0.0, 0)])
    unaware, _ = call_case(mixed, tmp_path / "unaware.vcf")
    assert errors(mixed, path)[0] < 0.8 * errors(mixed, tmp_path / "unaware.vcf")[0]
    assert "do not allow for" in unaware.checks.notes[0]


@pytest.mark.parametrize("in_one_file", [False, True])
def test_contamination_is_allowed_for_in_a_large_cohort(mixed, in_one_file, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "_BASES_AT_ONCE", 1_500_000)
    monkeypatch.setattr(em, "_LEAST_BASES", 1)  # so that two samples get as little as a thousand do
    clean = simulate(tmp_path, **VARIED)
    header = pysam.view("-H", "--no-PG", str(clean.reads)).replace("SM:sample1", "SM:clean")
    (tmp_path / "header.sam").write_text(header)
    renamed = tmp_path / "clean.bam"
    renamed.write_bytes(pysam.reheader("-P", str(tmp_path / "header.sam"), str(clean.reads)))
    reads, output = [renamed, mixed.reads], tmp_path / "out.vcf"
    if in_one_file:
        pysam.merge(str(tmp_path / "both.bam"), *map(str, reads))
        reads = [tmp_path / "both.bam"]
    summary = allelic.call(reads, reference=mixed.reference, output=output)
    assert summary.model.libraries["contamination"] == pytest.approx([0, 0.2], abs=0.04)
    assert summary.checks.notes[0].endswith("its genotypes allow for")


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"mixture": 0.03}, 0.03), ({"paralogs": 20}, 0), ({"ploidy": 3}, 0)],
    ids=["a trace", "paralogs", "a triploid"],
)
def test_only_another_individual_counts_as_contamination(options, expected, tmp_path):
    summary, _ = call_case(simulate(tmp_path, **VARIED, **options), tmp_path / "out.vcf")
    assert summary.checks.samples[0].contamination == pytest.approx(expected, rel=0.35)


def test_a_tetraploid_is_named_beside_an_even_mixture(tmp_path):
    summary, _ = call_case(simulate(tmp_path, **VARIED, ploidy=4, depth=50), tmp_path / "out.vcf")
    assert summary.checks.notes[0].endswith("or else it is a tetraploid, and needs a ploidy of 4")


def test_a_saved_model_keeps_contamination_for_its_own_sample(mixed, mixed_calls, tmp_path):
    call_case(mixed, tmp_path / "again.vcf", model=mixed.folder / "model.json")
    assert body(tmp_path / "again.vcf") == body(mixed_calls[0])
    text = (mixed.folder / "model.json").read_text()
    (tmp_path / "other.json").write_text(text.replace("sample1", "another"))
    summary, _ = call_case(mixed, tmp_path / "out.vcf", model=tmp_path / "other.json")
    assert summary.model.libraries["contamination"] < 1e-6
    assert summary.checks.samples == mixed_calls[1].checks.samples


def test_contaminated_likelihoods_are_a_sum_over_the_contaminants_genotypes(bench, tmp_path):
    """With every artefact ruled out, and reads so good that each is of its allele."""
    bench.cover([(1500, 1, other_base(bench.reference[1500]))], step=5)
    bench.cover(step=20)
    bench.call(save_model=(path := tmp_path / "model.json"))
    saved = json.loads(path.read_text())
    sample = saved["samples"]["reads"]
    sample |= {"contamination": 0.2, "allele_balance": [1, 1, 1], "overdispersion": 1e-3}
    sample["artefact_rate"] = [[1] + [1e-9] * (len(row) - 1) for row in sample["artefact_rate"]]
    path.write_text(json.dumps(saved))
    [record] = bench.call(model=path)
    ref, alt = map(int, record["AD"].split(","))

    def likelihood(chances):
        power = 1 / (1 + 1e-3 * (ref + alt - 10))
        return sum(p * (share**alt * (1 - share) ** ref) ** power for share, p in chances.items())

    heterozygous = likelihood({0.4: 1 / 3, 0.5: 1 / 3, 0.6: 1 / 3})
    homozygous = likelihood({0.8: 1 / 6, 0.9: 1 / 3, 1: 1 / 2})
    assert (ref, alt, record["GT"]) == (5, 20, "1/1")
    assert int(record["PL"].split(",")[1]) == round(10 * math.log10(homozygous / heterozygous))


def test_any_split_gives_the_same_checks(mixed, tmp_path, monkeypatch, request):
    monkeypatch.setattr(markers, "_MOST_MARKERS", 400)
    whole, _ = call_case(mixed, tmp_path / "out.vcf")
    request.getfixturevalue("tiny_shards")
    assert call_case(mixed, tmp_path / "out.vcf")[0].checks == whole.checks
    assert 0 < whole.checks.samples[0].contamination_sites < 200


def test_the_summary_the_report_and_the_json_agree(mixed, tmp_path, capsys):
    outputs = {"-o": "out.vcf", "--json": "run.json", "--report": "run.html"}
    words = [word for flag, name in outputs.items() for word in (flag, str(tmp_path / name))]
    assert main(["call", str(mixed.reads), "-f", str(mixed.reference), *words]) == 0
    content = json.loads((tmp_path / "run.json").read_text())
    [sample] = content["samples"]
    sentence = f"sample1 is contaminated: {sample['contamination']:.1%} of its reads"
    assert sentence in capsys.readouterr().err
    assert sentence in (tmp_path / "run.html").read_text()
    assert content["records"] == len(body(tmp_path / "out.vcf"))
    assert sample["snvs"] == content["snvs"] > sample["heterozygous"] > 500
    assert (sample["sex"], sample["depth"]) == (None, pytest.approx(30, rel=0.05))
    shown = content["data"]["sample1"]
    assert shown["contamination"] == pytest.approx(100 * sample["contamination"])
    assert shown.keys() <= content["headers"].keys()


def test_real_samples_are_clean_and_strangers(data, tmp_path):
    folders = [folder for folder in (data / "reads").iterdir() if folder.name != "amplicon-virus"]
    assert len(folders) > 10
    for folder in folders:
        reads, reference = sorted(folder.rglob("*.bam")), folder / "ref.fa.gz"
        checks = allelic.call(reads, reference=reference, output=tmp_path / "out.vcf").checks
        assert max(sample.contamination for sample in checks.samples) < 0.01
        assert not checks.notes or "trio" in folder.name


@pytest.fixture(scope="module")
def sexed(tmp_path_factory):
    """Files with so many copies of X and of Y, against their reference."""
    case = simulate(tmp_path_factory.mktemp("sexed"), length=90_000, contigs=3, depth=16)
    reference = case.folder / "xy.fa"
    reference.write_text(case.reference.read_text().replace("chr2", "chrX").replace("chr3", "chrY"))

    def make(name, x, y):
        with pysam.AlignmentFile(case.reads) as reads:
            header = str(reads.header).replace("chr2", "chrX").replace("chr3", "chrY")
            path, rng = case.folder / f"{name}.bam", np.random.default_rng(1)
            with pysam.AlignmentFile(path, "wb", text=header.replace("sample1", name)) as out:
                for read in reads:
                    if 2 * rng.random() < (2, x, y)[read.reference_id]:
                        out.write(read)
        return path

    def call(files, **options):
        output = case.folder / "out.vcf"
        summary = allelic.call(files, reference=reference, output=output, **options)
        on_y = [line.split("\t")[9:] for line in body(output) if line.startswith("chrY")]
        return summary.checks, {tuple(len(cell.split(":")[0]) for cell in row) for row in on_y}

    return make, call


def test_sex_is_read_from_x_and_y_and_used_by_the_presets(sexed):
    make, call = sexed
    files = [make("adam", 1, 1), make("eve", 2, 0.05)]
    checks, widths = call(files, ploidy="GRCh38")
    assert [(each.sex, round(each.x_copies), round(each.y_copies)) for each in checks.samples] == [
        ("M", 1, 1),
        ("F", 2, 0),
    ]
    assert (widths, checks.notes) == ({(1, 1)}, ())


def test_a_given_sex_is_kept_and_its_contradiction_reported(sexed):
    make, call = sexed
    checks, widths = call(make("adam", 1, 1), ploidy="GRCh38", sex="F")
    assert checks.notes[0].startswith("adam is given as female, but its reads are male")
    assert not widths


def test_an_unclear_sex_is_asked_for_only_where_it_matters(sexed):
    make, call = sexed
    with pytest.raises(allelic.AllelicError, match="reads of xxy do not tell"):
        call(make("xxy", 2, 1), ploidy="GRCh38")
    assert call(make("xxy", 2, 1))[0].samples[0].sex is None
    assert call(make("autosomal", 0, 0), ploidy="GRCh38")[0].samples[0].sex is None


def relatives_markers(strangers, depth, sites=4000):
    """A father, a mother, two children, a grandchild, the father again, and others."""
    rng = np.random.default_rng(depth)
    founders = rng.random((sites, strangers + 3, 2)) < rng.beta(0.6, 1.5, (sites, 1, 1))

    def child(*parents):
        return np.column_stack(
            [each[range(sites), rng.integers(2, size=sites)] for each in parents]
        )

    father, mother, spouse, *others = founders.swapaxes(0, 1)
    son, girl = child(father, mother), child(father, mother)
    people = [father, mother, son, girl, child(son, spouse), father, *others]
    genotypes, shares = np.stack(people, axis=1).sum(axis=2), np.array([0.0005, 0.5, 0.9995])
    reads = rng.poisson(depth, genotypes.shape)
    alt = rng.binomial(reads, shares[genotypes])[..., None]
    likelihoods = shares**alt * (1 - shares) ** (reads[..., None] - alt)
    likelihoods = (likelihoods / likelihoods.max(axis=2, keepdims=True)).astype(np.float16)
    names = ("pa", "ma", "son", "girl", "baby", "twin", *map(str, range(strangers)))
    every = Markers(np.arange(sites) * 600_000, likelihoods, reads, np.zeros((*reads.shape, 2)))
    return every.take((alt >= 2).any(axis=(1, 2))), names, genotypes


@pytest.mark.parametrize(("strangers", "depth"), [(0, 30), (3, 2), (60, 4)])
def test_relatives_are_found_from_likelihoods_alone(strangers, depth):
    found, names, genotypes = relatives_markers(strangers, depth)
    relatives = {(each.one, each.other): each for each in find_relatives(found, names)}
    closest = "pa son,pa girl,ma son,ma girl,son girl,son twin,girl twin,son baby"
    expected = dict.fromkeys(closest.split(","), "first-degree relatives") | {
        "pa twin": "duplicates"
    }
    distant = {" ".join(pair) for pair in relatives} - expected.keys()
    assert {pair: relatives[tuple(pair.split())].relation for pair in expected} == expected
    assert distant <= {"pa baby", "ma baby", "girl baby", "baby twin"}
    assert len(distant) == 4 or depth < 30
    for pair, each in relatives.items():  # KING's formula, on the true genotypes
        one, other = (genotypes[:, names.index(name)] for name in pair)
        shared = ((one == 1) & (other == 1)).sum() - 2 * (abs(one - other) == 2).sum()
        assert each.kinship == pytest.approx(
            shared / ((one == 1).sum() + (other == 1).sum()), abs=0.015 + 0.12 / depth
        )


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_kinship_allows_for_the_sites_that_few_reads_miss(depth):
    found, _, _ = relatives_markers(0, depth, sites=60_000)
    for other, expected in ((1, 0), (2, 0.25), (5, 0.5)):
        two = Markers(found.keys, *(column[:, [0, other]] for column in found[1:]))
        for each in (found, other), (two, 1):
            pair = fit_pair(each[0], carriers_of(each[0]), 0, each[1])
            assert pair.kinship == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(
    ("parents", "words"),
    [
        ({2: (0, 1), 3: (0, 1), 4: (2, 7)}, None),
        ({4: (0, 7)}, r"pa is not the father of baby \(they share no allele"),
        ({5: (0, 7)}, r"pa is not the father of twin \(they are one person"),
        ({3: (7, 8), 4: (7, 8)}, r"girl is not the sibling of baby \(their kinship is 0.1"),
    ],
)
def test_each_kind_of_wrong_pedigree_is_refused(parents, words):
    found, names, _ = relatives_markers(1, 15)
    pedigree = Pedigree("ped", (*names, "", ""), len(names), parents, {})
    if words is None:
        assert check_pedigree(found, pedigree) is None
    else:
        with pytest.raises(allelic.AllelicError, match=words):
            check_pedigree(found, pedigree)


def test_samples_that_share_a_contaminant_are_not_related(tmp_path):
    case = simulate(tmp_path, length=450_000, samples=3, children=1, mixture=0.2, depth=25)
    relatives = call_case(case, tmp_path / "out.vcf")[0].checks.relatives
    assert {(each.one, each.other) for each in relatives} == {
        ("sample1", "sample2"),
        ("sample1", "sample3"),
    }


def test_a_sample_that_was_sequenced_twice_is_named(tmp_path):
    case = simulate(tmp_path, length=200_000, samples=2, depth=8, heterozygosity=0.004)
    with pysam.AlignmentFile(case.bams[0]) as reads:
        header, records = str(reads.header), list(reads)
    for half, name in enumerate(("once", "again")):
        with pysam.AlignmentFile(
            tmp_path / name, "wb", text=header.replace("sample1", name)
        ) as out:
            for read in records[half::2]:
                out.write(read)
    files = [tmp_path / "once", case.bams[1], tmp_path / "again"]
    [note] = allelic.call(files, reference=case.reference, output=tmp_path / "o.vcf").checks.notes
    assert note.startswith("once and again look like duplicates")
