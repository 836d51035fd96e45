"""Joint calling and ploidy."""

from pathlib import Path

import numpy as np
import pysam
import pytest

import allelic
from allelic.genetics.ploidy import resolve_ploidy
from allelic.reads.reference import Reference
from allelic.simulate import simulate
from tests.calling.support import Bench, call_case, other_base, parse, random_bases


def dosages(case, records):
    """True and called ALT copies, (sites, samples), at the biallelic SNVs that both have."""
    with pysam.VariantFile(case.truth) as truth:
        true = {(r.pos, *r.alleles): [sum(s["GT"]) for s in r.samples.values()] for r in truth}
    shared = [
        r
        for r in records
        if (r.position, r.ref, *r.alts) in true and len(r.ref + "".join(r.alts)) == 2
    ]
    called = [
        [s["GT"].count("1") if "." not in s["GT"] else np.nan for s in r.samples] for r in shared
    ]
    return np.array([true[r.position, r.ref, *r.alts] for r in shared]), np.array(called), shared


def wrong_share(true, called):
    return (true != called)[~np.isnan(called)].mean()


@pytest.fixture(scope="module")
def joint(cohort):
    return call_case(cohort, cohort.folder / "joint.vcf", save_model=cohort.folder / "model.json")[
        1
    ]


def test_af_is_nearer_the_truth_than_counted_genotypes(cohort, joint, tmp_path):
    true, _, records = dosages(cohort, joint)
    frequencies = np.array([float(record.info["AF"]) for record in records])
    alone = dosages(cohort, call_case(cohort, tmp_path / "alone.vcf", population_prior=False)[1])
    counted_error = np.nanmean(alone[1], axis=1) / 2 - alone[0].mean(axis=1) / 2
    assert len(records) > 150
    assert np.std(frequencies - true.mean(axis=1) / 2) < 0.8 * np.sqrt(np.mean(counted_error**2))


def test_the_prior_improves_genotypes_and_leaves_pl_alone(cohort, joint, tmp_path):
    options = {"population_prior": False, "model": cohort.folder / "model.json"}
    alone = call_case(cohort, tmp_path / "alone.vcf", **options)[1]
    assert wrong_share(*dosages(cohort, joint)[:2]) < 0.85 * wrong_share(
        *dosages(cohort, alone)[:2]
    )
    phreds = {r.position: [s["PL"] for s in r.samples] for r in alone if len(r.alts) == 1}
    same = [
        a == s["PL"]
        for r in joint
        if r.position in phreds
        for a, s in zip(phreds[r.position], r.samples, strict=True)
    ]
    assert np.mean(same) > 0.9


def test_the_fields_agree_with_each_other(joint):
    for record in (record for record in joint if len(record.alts) == 1):
        genotypes = "".join(sample["GT"] for sample in record.samples)
        assert int(record.info["AC"]) == genotypes.count("1")
        assert int(record.info["AN"]) == genotypes.count("1") + genotypes.count("0")
        assert int(record.info["DP"]) == sum(int(sample["DP"]) for sample in record.samples)
        for sample in record.samples:
            posteriors = [float(value) for value in sample["GP"].split(",")]
            assert sum(posteriors) == pytest.approx(1, abs=0.002)
            assert float(sample["DS"]) == pytest.approx(
                posteriors[1] + 2 * posteriors[2], abs=0.003
            )
            assert sample["DP"] != "0" or sample["GT"] == "./."


def test_freq_finds_the_same_frequencies_in_the_output(cohort, joint):
    frame = allelic.freq(cohort.folder / "joint.vcf")
    estimates = dict(frame.select("pos", "frequency").rows())
    differences = [float(r.info["AF"]) - estimates[r.position] for r in joint if len(r.alts) == 1]
    assert np.abs(differences).mean() < 0.002


@pytest.mark.parametrize(
    "structure",
    [{"inbreeding": 0.95}, {"populations": 2, "fst": 0.6}],
    ids=["inbred", "structured"],
)
def test_the_prior_does_no_harm_out_of_equilibrium(tmp_path, structure):
    case = simulate(tmp_path, length=40_000, samples=30, depth=4, heterozygosity=0.003, **structure)
    runs = {"alone": {"population_prior": False}, "joint": {}, "groups": {"groups": case.groups}}
    wrong = {
        name: wrong_share(*dosages(case, call_case(case, tmp_path / "out.vcf", **options)[1])[:2])
        for name, options in runs.items()
    }
    assert wrong["joint"] <= wrong["alone"] * 1.05
    assert wrong["groups"] <= wrong["joint"] * (0.95 if "fst" in structure else 1.0)


def test_one_carrier_among_a_thousand_is_called(tmp_path):
    bench = Bench(tmp_path, random_bases(600, 1))
    for sample in range(1000):
        first = len(bench.reads)
        bench.cover(
            [(300, 1, other_base(bench.reference[300]))] * (sample == 617), span=(205, 295), step=9
        )
        bench.cover(span=(208, 295), step=9)
        bench.reads[first:] = [(at, f"{line}\tRG:Z:{sample}") for at, line in bench.reads[first:]]
    bam = bench.write(header="".join(f"@RG\tID:{n}\tSM:s{n}\n" for n in range(1000)))
    allelic.call(bam, reference=tmp_path / "ref.fa", output=tmp_path / "out.vcf")
    [record] = parse(tmp_path / "out.vcf")
    assert (record.info["AC"], record.info["AN"], record.samples[617]["GT"]) == ("1", "2000", "0/1")
    assert float(record.info["AF"]) == pytest.approx(1 / 2000, rel=0.05)


@pytest.mark.parametrize(
    ("ploidy", "depth", "most_wrong"), [(1, 15, 0.01), (4, 120, 0.05), (6, 300, 0.1)]
)
def test_other_ploidies(tmp_path, ploidy, depth, most_wrong):
    case = simulate(
        tmp_path, length=20_000, ploidy=ploidy, depth=depth, heterozygosity=0.006, indel_share=0
    )
    _, records = call_case(case, tmp_path / "out.vcf", ploidy=ploidy)
    with pysam.VariantFile(case.truth) as truth:
        true = {(r.pos, *sorted(r.samples[0].alleles)) for r in truth}
    assert len(true) > 50
    assert len(true - {(r.position, *r.genotype) for r in records}) <= most_wrong * len(true)
    assert all(len(r["PL"].split(",")) == ploidy + 1 for r in records if len(r.alts) == 1)


def test_ploidy_by_sample_and_region(bench, tmp_path):
    bench.cover([(at, 1, other_base(bench.reference[at])) for at in (500, 1500, 2500)], step=4)
    files = [bench.write("adam"), bench.write("eve")]
    (tmp_path / "ploidy.txt").write_text("c 1001 3000 M 1\nc 2001 3000 eve 0\n")
    (tmp_path / "sex.txt").write_text("adam M\neve F\n")
    options = {"reference": tmp_path / "ref.fa", "ploidy": tmp_path / "ploidy.txt"}
    frame = allelic.call(files, sex=tmp_path / "sex.txt", **options)
    assert frame["GT"].to_list() == ["1/1", "1/1", "1", "1/1", "1", "."]
    with pytest.raises(allelic.AllelicError, match="`sex`"):
        allelic.call(files, **options)


@pytest.mark.parametrize(
    ("build", "sex", "contig", "position", "copies"),
    [
        ("GRCh38", "M", "chrX", 2_781_479, 2),
        ("GRCh38", "M", "chrX", 2_781_480, 1),
        ("GRCh37", "M", "chrX", 2_699_521, 1),
        ("GRCh37", "M", "chrX", 154_931_044, 2),
        ("GRCh38", "M", "chrX", 154_931_044, 1),
        ("GRCh38", "F", "chrX", 50_000_000, 2),
        ("GRCh38", "F", "chrY", 5_000_000, 0),
        ("GRCh38", "M", "chrY", 5_000_000, 1),
        ("GRCh38", "F", "chrM", 100, 1),
        ("GRCh38", "M", "chr1", 100, 2),
    ],
)
def test_human_presets(build, sex, contig, position, copies):
    contigs = "chr1", "chrX", "chrY", "chrM"
    ploidy = resolve_ploidy(build, sex, Reference("ref.fa", Path(), contigs, np.zeros(4)), ["one"])
    assert ploidy.at(np.array([(contigs.index(contig) << 32) + position - 1])).tolist() == [
        [copies]
    ]
