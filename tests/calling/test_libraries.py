"""Libraries and genomes that are unlike a human genome at 30x."""

import json
from collections import defaultdict

import pysam
import pytest

from allelic.calling.discovery.alleles import TRANSVERSION
from allelic.reads.records import NO_QUALITY
from allelic.simulate import simulate
from tests.calling.support import Bench, call_case, errors, other_base, passing, random_bases

AT = 1500


@pytest.mark.parametrize(
    ("options", "most_wrong"),
    [
        ({"depth": 30}, 0.02),
        ({"depth": 25, "instrument": "hifi"}, 0.03),
        ({"depth": 35, "instrument": "ont"}, 0.1),
        ({"heterozygosity": 0.05, "length": 30_000}, 0.05),
        ({"inbreeding": 1.0, "depth": 10}, 0.03),
        ({"amplicons": 12, "depth": 2000, "heterozygosity": 0.01, "length": 12_000}, 0.0),
    ],
    ids=["short", "hifi", "ont", "plant", "inbred", "amplicons"],
)
def test_default_options_suit(tmp_path, options, most_wrong):
    case = simulate(tmp_path, **{"length": 120_000, "heterozygosity": 0.002, "seed": 21} | options)
    call_case(case, tmp_path / "calls.vcf")
    wrong, true = errors(case, tmp_path / "calls.vcf")
    assert true > 30
    assert wrong <= most_wrong * true


def test_a_genome_without_variants_gets_no_call_and_a_low_prior(tmp_path):
    case = simulate(tmp_path, length=200_000, heterozygosity=0, depth=12, ploidy=1)
    summary, records = call_case(case, tmp_path / "calls.vcf")
    assert passing(records) == []
    assert summary.model.variation["snv_rate"][0, TRANSVERSION] < 1e-5


@pytest.mark.parametrize("offset", [2, 50, 97])
@pytest.mark.parametrize("flags", [(0,), (0, 16)], ids=["one strand", "both"])
def test_amplicons_have_no_depth_cap_and_no_veto(bench, offset, flags):
    start, plain = AT - offset, bench.reference[AT - offset :][:100]
    changed = plain[:offset] + other_base(plain[offset]) + plain[offset + 1 :]
    for number in range(20_000):
        bench.add(
            start, "100M", changed if number % 2 else plain, flag=flags[number // 2 % len(flags)]
        )
    [record] = bench.call()
    assert (record.position, record.filter) == (AT + 1, "PASS")
    assert (record["GT"], record["DP"], record["AD"]) == ("0/1", "20000", "10000,10000")


def test_an_amplicon_indel_in_half_the_reads(bench):
    for number in range(5000):
        bench.cover([(AT, 4, "")] * (number % 2), span=(AT - 20, AT - 19), flag=0)
    [record] = bench.call()
    assert (len(record.ref), record["GT"], record["AD"]) == (5, "0/1", "2500,2500")


def test_a_deep_target_among_shallow_ones_is_called(bench):
    edits = [(AT, 1, other_base(bench.reference[AT]))]
    bench.cover(step=25)
    for haplotype in (edits, []) * 3:
        bench.cover(haplotype, span=(1380, 1520), step=1)
    assert [(record.position, record["GT"]) for record in bench.call()] == [(AT + 1, "0/1")]


def test_overlapping_mates_are_one_observation(bench, tmp_path):
    single = Bench(tmp_path)
    changed = bench.reference[:AT] + other_base(bench.reference[AT]) + bench.reference[AT + 1 :]
    for number in range(12):
        start, sequence = AT - 60 + number, changed if number % 2 else bench.reference
        single.add(start, "100M", sequence[start : start + 100], flag=(99, 147)[number // 6])
        for flag in (99, 147):
            bench.add(start, "100M", sequence[start : start + 100], flag=flag, name=f"pair{number}")
    [once] = single.call(save_model=tmp_path / "model.json")
    [twice] = bench.call(model=tmp_path / "model.json")
    assert (twice["DP"], twice["AD"]) == ("12", "6,6")
    assert [int(n) for n in twice["PL"].split(",")] == pytest.approx(
        [int(n) for n in once["PL"].split(",")], abs=3
    )


@pytest.mark.parametrize(
    "fields", [{"flag": 65}, {"mapq": 255}, {"quality": "*"}, {"quality": "!"}], ids=str
)
def test_unusual_but_valid_reads_are_used(bench, fields):
    bench.cover([(AT, 1, other_base(bench.reference[AT]))], step=6, **fields)
    bench.cover(step=6, **fields)
    assert [(record.position, record["GT"]) for record in bench.call()] == [(AT + 1, "0/1")]


def test_missing_qualities_get_a_learned_error_rate(bench, tmp_path):
    for start in range(0, 2900):  # one error in every other read
        bases = bench.reference[start : start + 100]
        bases = bases[:50] + other_base(bases[50]) + bases[51:] if start % 2 else bases
        bench.add(start, "100M", bases, quality="*")
    assert bench.call(save_model=tmp_path / "model.json") == []
    [model] = json.loads((tmp_path / "model.json").read_text())["samples"].values()
    assert model["read_groups"][0]["base_error"][NO_QUALITY] == pytest.approx(0.005, rel=0.1)


def test_a_skip_is_neither_depth_nor_a_deletion(bench):
    bench.cover([(AT, 1, other_base(bench.reference[AT]))], span=(1401, 1500))
    for start in range(1400, 1440):
        exon = 1480 - start
        bases = bench.reference[start:1480] + bench.reference[1540:1580]
        bench.add(start, f"{exon}M60N40M", bases, mapq=255)
    assert [(r.position, r["GT"], r["DP"]) for r in bench.call()] == [(AT + 1, "1/1", "10")]


def test_an_indel_beside_a_splice_site(bench):
    for start in range(1420, 1450):
        bases = (
            bench.reference[start:1492] + bench.reference[1494:1500] + bench.reference[2000:2040]
        )
        bench.add(start, f"{1492 - start}M2D6M500N40M", bases, flag=16 * (start % 2))
    assert [(len(r.ref), r["GT"], r["DP"]) for r in bench.call()] == [(3, "1/1", "30")]


def test_ambiguous_reference_bases_give_only_legal_alleles(bench):
    bench.cover([(AT + 5, 1, other_base(bench.reference[AT + 5])), (2000, 4, "")], step=4)
    for at, code in ((AT, "R"), (AT + 1, "N"), (2002, "y")):
        bench.reference = bench.reference[:at] + code + bench.reference[at + 1 :]
    snv, deletion = bench.call()
    assert (snv.position, deletion.position, deletion["GT"]) == (AT + 6, 2000, "1/1")
    assert deletion.ref == bench.reference[1999:2004].replace("y", "N")


def test_a_poly_g_pile_is_flagged(tmp_path):
    run = "".join("G" * 19 + base for base in "ACTACTA")
    bench = Bench(tmp_path, random_bases(AT, 1) + run + random_bases(1000, 2))
    bench.cover(step=4)
    for number in range(30_000):
        bench.add(AT + number % 30, "100M", "G" * 100, flag=16 * (number % 2))
    records = bench.call()
    assert records
    assert {record.filter for record in records} == {"LowComplexity"}


@pytest.mark.parametrize(("instrument", "least_phased"), [("short", 0.4), ("hifi", 0.95)])
def test_phase_agrees_with_the_true_chromosomes(tmp_path, instrument, least_phased):
    case = simulate(tmp_path, length=200_000, instrument=instrument, heterozygosity=0.002)
    _, records = call_case(case, tmp_path / "calls.vcf")
    with pysam.VariantFile(case.truth) as truth:
        true = {(r.pos, *r.alleles): r.samples[0]["GT"] for r in truth}
    flips, heterozygotes = defaultdict(list), 0
    for record in records:
        genotype = true.get((record.position, record.ref, *record.alts))
        heterozygotes += genotype in ((0, 1), (1, 0))
        if genotype in ((0, 1), (1, 0)) and record["PS"] != ".":
            flips[record["PS"]].append(int(record["GT"][0]) != genotype[0])
    assert sum(map(len, flips.values())) > least_phased * heterozygotes > 100
    assert all(len(set(phase_set)) == 1 for phase_set in flips.values())
