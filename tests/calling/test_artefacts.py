"""No allele with real support vanishes, and no artefact passes."""

import random
import subprocess

import pysam
import pytest

import allelic
from allelic.cli import main
from allelic.simulate import INSTRUMENTS, simulate
from tests.calling.support import Bench, call_case, errors, other_base, passing, random_bases
from tests.calling.test_variants import edited, snv

AT = 1500


def mixed_reads(bench, edits, carriers, total=40, **fields):
    bench.cover(step=10, span=(0, 1300))
    for number in range(total):
        start = AT - 90 + 80 * number // total
        carries = number * 7 % total < carriers
        bench.cover(edits * carries, span=(start, start + 1), flag=16 * (number // 2 % 2), **fields)


def test_complex_alleles_are_one_mutation(tmp_path):
    case = simulate(tmp_path, length=100_000, heterozygosity=0.001, complex_share=0.5, depth=35)
    summary, _ = call_case(case, tmp_path / "calls.vcf")
    wrong, true = errors(case, tmp_path / "calls.vcf")
    assert true > 100
    assert wrong < 0.05 * true
    assert 5e-5 < summary.model.variation["complex_rate"][0] < 1e-3


def test_a_minority_allele_leaves_a_filtered_record(bench, capsys):
    mixed_reads(bench, [snv(bench, AT)], carriers=18, total=100)
    [record] = bench.call()
    assert (record.filter, record["GT"], record["AD"]) == ("Minority", "0/0", "82,18")
    main(["call", str(bench.write()), "-f", str(bench.folder / "ref.fa")])
    assert "filtered: 1 Minority" in capsys.readouterr().err


def test_a_third_allele_joins_the_record(bench):
    one, other = sorted(set("ACGT") - {bench.reference[AT]})[:2]
    for edits, step in (([], 2), ([(AT, 1, one)], 2), ([(AT, 1, other)], 5)):
        bench.cover(edits, step=step)
    [record] = bench.call()
    assert (record.alts, record["GT"], record.filter) == ([one, other], "0/1", "PASS")
    assert (record["AD"], record.info["REJECTED"]) == ("50,50,20", "Minority")


@pytest.mark.parametrize("carriers", [8, 16, 19, 21, 24, 32])
def test_a_mixed_haploid_site_gets_the_majority_allele(bench, carriers):
    mixed_reads(bench, [snv(bench, AT)], carriers)
    [record] = bench.call(ploidy=1)
    assert (record.filter, record["AD"]) == ("Mixed", f"{40 - carriers},{carriers}")
    assert record["GT"] == str(int(carriers > 20))


def test_one_mixed_sample_does_not_filter_the_others(tmp_path):
    bams = []
    for name, carriers in (("pure", 40), ("mixed", 26)):
        mixed_reads(bench := Bench(tmp_path), [snv(bench, AT)], carriers)
        bams.append(bench.write(name))
    frame = allelic.call(bams, reference=tmp_path / "ref.fa", ploidy=1)
    assert frame.select("FILTER", "GT", "FT").rows() == [
        ("PASS", "1", "PASS"),
        ("PASS", "1", "Mixed"),
    ]


@pytest.mark.parametrize(
    ("options", "ploidy", "note"),
    [
        ({"ploidy": 1, "mixture": 0.4}, 1, "is not haploid"),
        ({"ploidy": 2}, 1, "is not haploid"),
        ({"ploidy": 1}, 2, "looks haploid"),
        ({"ploidy": 3}, 2, "is not diploid"),
        ({"mixture": 0.3}, 2, "is contaminated"),
        ({"ploidy": 1}, 1, None),
        ({"ploidy": 1, "instrument": "ont"}, 1, None),
        ({"paralogs": 2}, 2, None),
    ],
    ids=str,
)
def test_the_summary_says_when_the_ploidy_looks_wrong(tmp_path, capsys, options, ploidy, note):
    case = simulate(tmp_path, length=40_000, heterozygosity=0.003, depth=40, **options)
    main(["call", str(case.reads), "-f", str(case.reference), "--ploidy", str(ploidy)])
    notes = [line for line in capsys.readouterr().err.splitlines() if line.startswith("note")]
    assert [note in line for line in notes] == [True] * (note is not None)


def test_most_of_a_minor_strains_alleles_leave_a_record(tmp_path):
    case = simulate(tmp_path, length=40_000, heterozygosity=0.004, ploidy=1, mixture=0.35, depth=50)
    written = {r.position for r in call_case(case, tmp_path / "calls.vcf", ploidy=1)[1]}
    with pysam.VariantFile(tmp_path / "other.vcf.gz") as other:
        positions = [record.pos for record in other if len(record.ref) == len(record.alts[0])]
    assert len(written.intersection(positions)) > 0.97 * len(positions) > 80


@pytest.mark.parametrize("mapq", [0, 20])
def test_ill_mapped_paralogs_do_not_pass(tmp_path, mapq):
    case = simulate(tmp_path, length=100_000, paralogs=6, paralog_mapq=mapq)
    _, records = call_case(case, tmp_path / "calls.vcf")
    assert sum(record.filter == "Mismapped" for record in records) > 70
    assert errors(case, tmp_path / "calls.vcf")[0] <= 15


@pytest.mark.parametrize(("carriers", "verdict"), [(20, "Mismapped"), (40, "PASS")])
def test_reads_of_mapq_0_call_only_what_all_copies_have(bench, carriers, verdict):
    mixed_reads(bench, [snv(bench, AT)], carriers, mapq=0)
    [record] = bench.call()
    assert (record.filter, record.info["MQ"]) == (verdict, "0")


def test_a_deep_pile_of_collapsed_copies_does_not_pass(bench):
    rng = random.Random(1)
    bench.cover(step=4)
    for _ in range(8):
        edits = [(at, 1, rng.choice("ACGT")) for at in range(1000, 2000) if rng.random() < 0.03]
        for _ in range(3):
            bench.cover(edits, step=1, span=(950, 1950), mapq=20)
    assert len(passing(bench.call())) <= 2  # of about 180 alleles


@pytest.mark.parametrize("ploidy", [1, 2])
def test_strands_that_contradict_each_other_do_not_pass(tmp_path, ploidy):
    instrument = INSTRUMENTS["short"]._replace(motif_error=0.9)
    case = simulate(tmp_path, length=20_000, heterozygosity=0, depth=50, instrument=instrument)
    _, records = call_case(case, tmp_path / "calls.vcf", ploidy=ploidy)
    assert len(records) > 80
    # The contig's ends have one strand. Two motifs side by side leave a haploid's call in doubt.
    inside = [record for record in passing(records) if 400 < record.position < 19_600]
    assert len(inside) <= (2 if ploidy == 1 else 0)
    assert all(int(record["GQ"]) < 15 for record in inside)
    assert {record.filter for record in records} <= {"Strand", "LowGQ", "PASS"}


@pytest.mark.parametrize("size", [-70, 30, 45])
def test_an_amplicon_indel_that_half_of_the_reads_clip(bench, size):
    edits = [(AT, max(-size, 0), bench.reference[AT - max(size, 0) : AT])]
    for number in range(200):
        bench.cover(edits * (number % 2), span=(AT - 85, AT - 84), length=150, flag=0, clip=True)
    [record] = bench.call()
    assert (record.filter, record["GT"], len(record.alts[0]) - len(record.ref)) == (
        "PASS",
        "0/1",
        size,
    )


def test_a_heterozygote_where_each_haplotype_is_reached_by_one_mate(bench):
    """A deletion upstream lets the forward mates of its haplotype read on to the SNV."""
    edits = [(AT - 60, 4, ""), (AT, 1, other_base(bench.reference[AT]))]
    for _ in range(100):
        bench.cover(edits, span=(AT - 101, AT - 100), flag=0)
        bench.cover(span=(AT - 101, AT - 100), flag=0)
        bench.cover(span=(AT - 1, AT), flag=16)
        bench.cover(edits, span=(AT - 1, AT), flag=16)
    [_, record] = bench.call()
    assert (record.position, record.filter, set(record["GT"][::2])) == (AT + 1, "PASS", {"0", "1"})


def test_mates_that_agree_clear_their_strands(bench):
    """One haplotype's forward mates are missing, as when a long insertion keeps them away."""
    edits, span = [(AT, 1, other_base(bench.reference[AT]))], (AT - 50, AT - 49)
    for number in range(100):
        bench.cover(edits, span=span, flag=1 + 64, name=f"both{number}")
        bench.cover(edits, span=span, flag=1 + 16 + 128, name=f"both{number}")
        bench.cover(span=span, flag=1 + 16 + 128, name=f"one{number}")
    assert [(record.filter, record["GT"]) for record in bench.call()] == [("PASS", "0/1")]


@pytest.mark.parametrize("instrument", ["short", "ont"])
def test_no_record_passes_without_a_read_for_it(tmp_path, instrument):
    case = simulate(tmp_path, length=200_000, depth=2, heterozygosity=0.004, instrument=instrument)
    records = passing(call_case(case, tmp_path / "calls.vcf")[1])
    assert len(records) > 200
    assert all(any(map(int, record["AD"].split(",")[1:])) for record in records)


def test_bisulfite_reads_are_refused(bench):
    bench.cover([(at, 1, "T") for at, base in enumerate(bench.reference) if base == "C"], flag=0)
    bench.cover([(at, 1, "A") for at, base in enumerate(bench.reference) if base == "G"], flag=16)
    with pytest.raises(allelic.AllelicError, match="bisulfite"):
        bench.call()


def cluster(rng, reference, start):
    """Up to three edits of one chromosome, within 20 bases."""
    edits, at = [], start + rng.randrange(3)
    for _ in range(rng.randint(1, 3)):
        size = rng.randint(1, 8)
        edit = rng.choice(
            [(1, other_base(reference[at])), (size, ""), (0, random_bases(size + 2, at)[2:])]
        )
        edits.append((at, *edit))
        at += edit[0] + rng.randint(1, 4)
    return edits


@pytest.mark.parametrize("seed", range(3))
def test_bcftools_consensus_rebuilds_both_haplotypes_of_any_cluster(tmp_path, program, seed):
    rng, bench = random.Random(seed), Bench(tmp_path, random_bases(12_000, seed))
    starts = range(300, 11_700, 400)
    chromosomes = [[cluster(rng, bench.reference, start) for start in starts] for _ in range(2)]
    for clusters in chromosomes:
        bench.cover([edit for edits in clusters for edit in edits], step=5)
    vcf, fasta = tmp_path / "calls.vcf.gz", tmp_path / "ref.fa"
    allelic.call(bench.write(), reference=fasta, output=vcf)

    def consensus(start, copy):
        part = f">c:{start - 99}-{start + 100}\n{bench.reference[start - 100 : start + 100]}\n"
        words = [program("bcftools"), "consensus", "-s", "reads", "-H", copy, vcf]
        done = subprocess.run(words, input=part, capture_output=True, text=True, check=True)
        assert "overlaps" not in done.stderr
        return "".join(done.stdout.splitlines()[1:])

    for start, *pair in zip(starts, *chromosomes, strict=True):
        true = [edited(bench, edits)[start - 100 : start + 100 - 12_000] for edits in pair]
        assert sorted(consensus(start, copy) for copy in "12") == sorted(true)
