"""Alleles that no read's CIGAR holds: an aligner has clipped every read that crosses one."""

import itertools
import random

import pytest

from tests.calling.support import Bench, body, other_base, passing
from tests.calling.test_variants import edited

AT, LENGTH = 4032, 150  # a multiple of the grain in which coverage is counted


def bases(length, seed):
    return "".join(random.Random(seed).choices("ACGT", k=length))


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, bases(6000, 1))


def cover(bench, removed=0, added="", copied=0, *, step=8):
    """Reads of a haplotype, each aligned by its longest stretch of the reference alone."""
    places = [*range(AT + copied), *[None] * len(added), *range(AT + removed, len(bench.reference))]
    sequence = bench.reference[: AT + copied] + added + bench.reference[AT + removed :]
    for number, start in enumerate(range(len(bench.reads) % step, len(places) - LENGTH, step)):
        part = list(enumerate(places[start : start + LENGTH]))
        runs = itertools.groupby(part, lambda pair: None if pair[1] is None else pair[1] - pair[0])
        longest = max((list(run) for key, run in runs if key is not None), key=len, default=[])
        if len(longest) >= 25:
            (before, at), size = longest[0], len(longest)
            parts = zip((before, size, LENGTH - before - size), "SMS", strict=True)
            cigar = "".join(f"{count}{kind}" for count, kind in parts if count)
            bench.add(at, cigar, sequence[start : start + LENGTH], flag=16 * (number % 2))
    return sequence


def add_unmapped_mates(bench, added, *, step=6):
    """Those that lie within an insertion, filed by mates on either side, in either direction."""
    for number, start in enumerate(range(0, len(added) - LENGTH + 1, step)):
        read = added[start : start + LENGTH]
        if number % 2:
            read = read[::-1].translate(str.maketrans("ACGT", "TGCA"))
        bench.add(AT + (start // 2 if number % 2 else start // 2 - 400), "*", read, flag=1 + 4)


def spelled(bench, record):
    return sorted(
        edited(bench, [(record.position - 1, len(record.ref), allele)])
        for allele in record.genotype
    )


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize(
    "allele",
    [
        {"removed": 130},
        {"removed": 500},
        {"removed": 300, "added": bases(40, 2)},
        {"added": bases(200, 3)},
        {"copied": 180},
        {"copied": 500},
        {"copied": 200, "added": "TTGACA"},
    ],
    ids=["del130", "del500", "delins", "ins200", "dup180", "dup500", "dup and six bases"],
)
def test_the_sequence_and_genotype_are_exact(bench, allele, copies):
    expected = [cover(bench, **allele), cover(bench, **allele if copies == 2 else {})]
    [record] = bench.call()
    assert record.filter == "PASS"
    assert spelled(bench, record) == sorted(expected)


@pytest.mark.parametrize(("removed", "length"), [(0, 300), (0, 500), (120, 400)])
def test_unmapped_mates_give_the_middle_of_an_insertion(bench, removed, length):
    added = bases(length, 3)
    expected = [cover(bench, removed, added), cover(bench)]
    assert passing(bench.call()) == []
    add_unmapped_mates(bench, added)
    add_unmapped_mates(bench, added[:160] + other_base(added[160]) + added[161:], step=140)
    [record] = passing(bench.call())
    assert spelled(bench, record) == sorted(expected)


def test_an_insertion_that_repeats_itself_is_not_called_with_a_copy_too_few(bench):
    added = bases(150, 3) + bases(50, 4) * 3 + bases(150, 5)
    cover(bench, added=added)
    add_unmapped_mates(bench, added)
    assert passing(bench.call()) == []


def test_a_deletion_that_starts_where_a_grain_does(tmp_path):
    bench = Bench(tmp_path, bases(AT - 1, 1) + "AC" + bases(298, 4) + "GT" + bases(1500, 5))
    sequence = cover(bench, removed=300, step=4)
    [record] = bench.call()
    assert spelled(bench, record) == [sequence, sequence]


def test_an_error_in_the_longest_clip_does_not_reach_an_insertion(bench):
    added = bases(180, 3)
    sequence = cover(bench, added=added, step=4)
    misread = added[:125] + other_base(added[125]) + added[126:130]
    bench.add(AT - 20, "20M130S", bench.reference[AT - 20 : AT] + misread)
    [record] = bench.call()
    assert spelled(bench, record) == [sequence, sequence]


def test_a_panels_long_deletion_insertion_is_genotyped(bench):
    added, panel = bases(40, 2), bench.folder / "panel.vcf"
    cover(bench, removed=300, added=added)
    cover(bench)
    ref = bench.reference[AT - 1 : AT + 300]
    panel.write_text(
        "##fileformat=VCFv4.2\n##contig=<ID=c>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
        f"c\t{AT}\t.\t{ref}\t{ref[0] + added}\t.\t.\t.\n"
    )
    assert [record["GT"] for record in bench.call(sites=panel)] == ["0/1"]


def test_a_region_gives_the_same_record(bench):
    cover(bench, removed=400)
    cover(bench)
    [record] = bench.call()
    whole = body(bench.folder / "calls.vcf")
    bench.call(regions=f"c:{record.position}-{record.position}")
    assert body(bench.folder / "calls.vcf") == whole


def test_a_deletion_whose_one_side_alone_was_sequenced_is_heterozygous(bench):
    cover(bench, removed=400, step=4)
    cover(bench, step=4)
    bench.reads = [read for read in bench.reads if read[0] > AT + 200 or "S" in read[1].split()[5]]
    assert [record["GT"] for record in bench.call()] == ["0/1"]


def test_a_new_copy_of_a_repeat_is_not_a_deletion_up_to_an_old_one(bench):
    old = bench.reference[AT + 200 : AT + 500]
    new = "".join(base if at % 40 != 15 else other_base(base) for at, base in enumerate(old))
    cover(bench, added=new)
    cover(bench)
    assert passing(bench.call()) == []


def test_a_linker_is_not_an_insertion(bench):
    """Nextera's junction is its own reverse complement, so clips from both sides overlap in it."""
    linker = "CTGTCTCTTATACACATCTAGATGTGTATAAGAGACAG"
    cover(bench, step=10)
    for at in [AT] * 6 + [AT + 30, AT + 50, AT - 90]:
        flag = 16 * (len(bench.reads) % 4 > 1)
        bench.add(at - 112, "112M38S", bench.reference[at - 112 : at] + linker, flag=flag)
        bench.add(at, "38S112M", linker + bench.reference[at : at + 112], flag=flag)
    assert passing(bench.call()) == []


def test_the_depth_tells_two_copies_where_few_reads_cross_the_junction(bench):
    for _ in range(2):
        cover(bench, copied=450)
    crossing = [read for read in bench.reads if "S" in read[1].split()[5]]
    bench.reads = [read for read in bench.reads if read not in crossing[::4]]
    assert [record["GT"] for record in bench.call()] == ["1/1"]


def misread(sequence, rng, rate):
    """A read of a sequence, and its CIGAR with a letter for each operation."""
    cigar = rng.choices("MDI", [1 - 2 * rate, rate, rate], k=len(sequence))
    parts = {"M": "{}", "D": "", "I": "{}{}"}
    read = (
        parts[k].format(base, rng.choice("ACGT")) for k, base in zip(cigar, sequence, strict=True)
    )
    return "".join(read), "".join(cigar).replace("I", "MI")


def cover_with_long_reads(bench, removed=0, added="", *, rate):
    """As an aligner does, it pairs some of the new bases with those at each end of the old."""
    rng, reference = random.Random(len(bench.reads)), bench.reference
    for number in range(15):
        start = 50 * number
        left, right = (
            misread(part, rng, rate) for part in (reference[start:AT], reference[AT + removed :])
        )
        new, _ = misread(added, rng, rate + 0.004)
        paired = min(removed, len(new)) // 2
        middle = "D" * (removed - 2 * paired) + "I" * (len(new) - 2 * paired)
        runs = itertools.groupby(left[1] + "M" * paired + middle + "M" * paired + right[1])
        cigar = "".join(f"{len(list(run))}{kind}" for kind, run in runs)
        bench.add(start, cigar, left[0] + new + right[0], flag=16 * (number % 2))
    return reference[:AT] + added + reference[AT + removed :]


@pytest.mark.parametrize("rate", [0.0005, 0.02], ids=["accurate", "noisy"])
@pytest.mark.parametrize(("removed", "added"), [(300, 60), (0, 450), (40, 200)])
def test_long_reads_give_one_exact_record(bench, removed, added, rate):
    expected = [
        cover_with_long_reads(bench, removed, bases(added, 6), rate=rate),
        cover_with_long_reads(bench, rate=rate),
    ]
    [record] = [record for record in bench.call() if record.filter == "PASS"]
    assert spelled(bench, record) == sorted(expected)
