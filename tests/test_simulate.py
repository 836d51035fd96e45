import subprocess
import sys
from pathlib import Path

import numpy as np
import pysam
import pytest

from allelic.errors import UsageError
from allelic.simulate import INSTRUMENTS, simulate

EXAMPLES = Path(__file__).parents[1] / "examples"
FLAWLESS = {"optimism": 0.0, "damage": 0.0, "indel_rate": 0.0, "stutter": 0.0}


def reads(path):
    with pysam.AlignmentFile(path) as bam:
        return list(bam.fetch())


def truth(case):
    with pysam.VariantFile(case.truth) as vcf:
        return list(vcf.fetch())


def haplotypes(case, ploidy):
    """Each contig's haplotypes, spelled from the truth."""
    fasta = pysam.FastaFile(case.reference)
    spelled = {name: [fasta.fetch(name)] * ploidy for name in fasta.references}
    for record in reversed(truth(case)):
        assert fasta.fetch(record.contig, record.start, record.stop) == record.ref
        spelled[record.contig] = [
            bases[: record.start] + allele + bases[record.stop :]
            for bases, allele in zip(spelled[record.contig], record.samples[0].alleles, strict=True)
        ]
    return spelled


def mismatches(case):
    """Each aligned base's quality, and whether it differs from the reference."""
    reference = pysam.FastaFile(case.reference).fetch("chr1")
    rows = []
    for read in reads(case.reads):
        bases, qualities = read.query_sequence, read.query_qualities
        pairs = read.get_aligned_pairs(matches_only=True)
        rows += [(qualities[index], bases[index] != reference[place]) for index, place in pairs]
    return np.array(rows).T


@pytest.mark.parametrize(("instrument", "ploidy"), [("short", 1), ("short", 4), ("hifi", 2)])
def test_flawless_reads_spell_the_true_haplotypes(tmp_path, instrument, ploidy):
    machine = INSTRUMENTS[instrument]._replace(**FLAWLESS)
    options = {"heterozygosity": 0.01, "indel_share": 0.4, "ploidy": ploidy, "depth": 10}
    case = simulate(tmp_path, length=20_000, contigs=3, instrument=machine, **options)
    spelled, aligned = haplotypes(case, ploidy), reads(case.reads)
    assert all(any(r.query_sequence in h for h in spelled[r.reference_name]) for r in aligned)
    operations = {operation for read in aligned for operation, _ in read.cigartuples}
    assert operations >= {pysam.CMATCH, pysam.CINS, pysam.CDEL}


def test_alignments_show_each_true_allele_where_the_truth_has_it(tmp_path):
    machine = INSTRUMENTS["hifi"]._replace(**FLAWLESS, fragment_length=3000)
    options = {"heterozygosity": 0.004, "indel_share": 0.5, "ploidy": 1}
    case = simulate(tmp_path, length=30_000, instrument=machine, **options)
    bam = pysam.AlignmentFile(case.reads)
    for record in truth(case):
        (column,) = (c.get_query_sequences(add_indels=True) for c in bam.pileup(
            "chr1", record.start, record.start + 1, truncate=True, min_base_quality=0
        ))  # fmt: skip
        change = len(record.alts[0]) - len(record.ref)
        expected = record.alts[0][0] + (f"{change:+}" if change else "")
        if 200 < record.start < 29_800:
            assert np.mean([seen.upper().startswith(expected) for seen in column]) > 0.7


def test_errors_follow_the_reported_qualities(tmp_path):
    case = simulate(tmp_path, length=20_000, heterozygosity=0)
    qualities, wrong = mismatches(case)
    assert len(qualities) == pytest.approx(30 * 20_000, rel=0.05)
    assert wrong[qualities == 11].mean() == pytest.approx(0.8 * 10**-1.1, rel=0.15)
    assert wrong[qualities == 37].mean() == pytest.approx(0.8 * 10**-3.7 + 1e-4, rel=0.3)
    assert truth(case) == []


def test_mates_describe_each_other(tmp_path):
    pairs = {}
    for read in reads(simulate(tmp_path, length=10_000, contigs=20).reads):
        pairs.setdefault(read.query_name, []).append(read)
    for one, two in pairs.values():
        assert (one.next_reference_start, one.mate_is_reverse) == (
            two.reference_start,
            two.is_reverse,
        )
        assert (one.template_length, one.is_read1) == (-two.template_length, two.is_read2)
        assert one.is_reverse != two.is_reverse


def test_amplicons_start_together_at_the_depth_asked_for(tmp_path):
    case = simulate(tmp_path, length=5000, amplicons=2, depth=500, heterozygosity=0)
    assert case.confident.read_text() == "chr1\t1125\t1375\nchr1\t3625\t3875\n"
    starts = [read.reference_start for read in reads(case.reads) if read.is_forward]
    assert len(starts) == 1000
    assert np.isin(starts, [1125, 3625]).mean() > 0.95


@pytest.mark.parametrize(
    ("options", "deficit"),
    [({}, 0.0), ({"inbreeding": 0.7}, 0.7), ({"populations": 10, "fst": 0.3}, 0.27)],
)
def test_a_cohort_has_the_heterozygosity_asked_for(tmp_path, options, deficit):
    case = simulate(tmp_path, samples=40, depth=0, heterozygosity=0.003, **options)
    records = [record for record in truth(case) if len(record.alts) == 1]
    doses = np.array([[sum(s["GT"]) for s in record.samples.values()] for record in records])
    frequencies = doses.mean(axis=1) / 2
    expected = (2 * frequencies * (1 - frequencies)).sum()
    assert [record.info["AF"][0] for record in records] == pytest.approx(frequencies, rel=1e-4)
    assert expected == pytest.approx(300, rel=0.2)
    assert 1 - (doses == 1).mean(axis=1).sum() / expected == pytest.approx(deficit, abs=0.04)
    assert len(case.bams) == len(case.groups.read_text().splitlines()) - 1 == 40


def test_the_truth_is_normalised(tmp_path, program):
    case = simulate(tmp_path, depth=0, heterozygosity=0.01, indel_share=0.8)
    command = [program("bcftools"), "norm", "-f", case.reference, case.truth]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line.split()[:5] for line in lines if line[0] != "#"] == [
        str(record).split()[:5] for record in truth(case)
    ]


def test_the_readme_command_remakes_the_example(tmp_path):
    readme = (EXAMPLES / "README.md").read_text().splitlines()
    command = next(line for line in readme if "-m allelic.simulate" in line)
    subprocess.run([sys.executable, *command.split()[1:]], cwd=tmp_path, check=True)
    (remade,) = tmp_path.iterdir()
    assert reads(remade / "reads.bam") == reads(EXAMPLES / "reads.bam")
    assert (remade / "ref.fa").read_text() == (EXAMPLES / "ref.fa").read_text()


@pytest.mark.parametrize(
    "options", [{"instrument": "sanger"}, {"ploidy": 0}, {"inbreeding": 2}, {"contigs": 10**5}]
)
def test_impossible_options_are_refused(tmp_path, options):
    with pytest.raises(UsageError):
        simulate(tmp_path, **options)


def test_an_existing_case_is_kept(tmp_path):
    (tmp_path / "reads.bam").write_text("mine")
    with pytest.raises(UsageError, match="already holds"):
        simulate(tmp_path)
