"""Each kind of variant, in reads whose right answer is known."""

import pytest

from tests.calling.support import Bench, other_base, random_bases

AT = 1500


def snv(bench, at):
    return at, 1, other_base(bench.reference[at])


def haplotypes(bench, records):
    """The two sequences that the records spell, if all their heterozygotes are phased together."""
    spelled = []
    for copy in (0, 1):
        sequence = bench.reference
        for record in reversed(records):
            allele = [record.ref, *record.alts][int(record["GT"][2 * copy])]
            at = record.position - 1
            if allele != record.ref:
                sequence = sequence[:at] + allele + sequence[at + len(record.ref) :]
        spelled.append(sequence)
    return sorted(spelled)


def edited(bench, edits):
    sequence = bench.reference
    for at, removed, added in sorted(edits, reverse=True):
        sequence = sequence[:at] + added + sequence[at + removed :]
    return sequence


def test_reads_like_the_reference_give_no_record(bench):
    bench.cover(step=4)
    assert bench.call() == []


def test_a_heterozygous_snv_has_every_field(bench):
    bench.cover([snv(bench, AT)], span=(1401, 1500))
    bench.cover(span=(1402, 1500), step=5)
    [record] = bench.call()
    assert record.position == AT + 1
    assert (record.ref, record.alts) == (bench.reference[AT], [other_base(bench.reference[AT])])
    fields = [record[key] for key in ("GT", "DP", "AD", "ADF", "ADR", "PS")]
    assert fields == ["0/1", "30", "20,10", "10,5", "10,5", "."]
    assert (record.filter, record.info) == ("PASS", {"DP": "30", "AC": "1", "AN": "2", "MQ": "60"})
    assert record["PL"].split(",")[1] == "0"
    assert int(record["GQ"]) >= 15


def test_two_other_bases_share_a_record(bench):
    alts = sorted(set("ACGT") - {bench.reference[AT]})[:2]
    for alt in alts:
        bench.cover([(AT, 1, alt)], step=7)
    [record] = bench.call()
    assert record.genotype == alts
    assert len(record["PL"].split(",")) == 6


@pytest.mark.parametrize("clip", [False, True], ids=["gapped", "clipped"])
@pytest.mark.parametrize("size", [-80, -50, -12, -1, 1, 12, 50])
def test_indels_are_found_from_gaps_and_from_clips(bench, size, clip):
    edits = [(AT, max(-size, 0), random_bases(60, 7)[: max(size, 0)])]
    bench.cover(edits, step=5, length=150, clip=clip)
    bench.cover(step=5, length=150)
    records = bench.call()
    assert len(records) == 1
    assert haplotypes(bench, records) == sorted([bench.reference, edited(bench, edits)])


def test_two_lengths_of_a_repeat_share_one_left_aligned_record(tmp_path):
    left = random_bases(AT - 1, 2) + "G"
    bench = Bench(tmp_path, left + "AC" * 9 + "T" + random_bases(1000, 3))
    bench.cover([(AT + 14, 4, "")], step=5)  # as an aligner that puts gaps to the right would
    bench.cover([(AT + 18, 0, "AC")], step=5)
    [record] = bench.call()
    assert (record.position, record.ref, record.genotype) == (AT, "GACAC", ["G", "GACACAC"])


def test_a_cluster_is_phased_as_the_reads_have_it(bench):
    one = [snv(bench, AT), (AT + 4, 3, ""), snv(bench, AT + 12)]
    other = [snv(bench, AT + 1), (AT + 9, 0, "TTGA"), snv(bench, AT + 60)]
    bench.cover(one, step=5)
    bench.cover(other, step=5)
    records = bench.call()
    assert haplotypes(bench, records) == sorted([edited(bench, one), edited(bench, other)])
    assert {record["PS"] for record in records} == {str(AT + 1)}


def test_mates_link_phase_and_nothing_else_does(bench):
    first, second, far = (snv(bench, at) for at in (AT, AT + 300, AT + 900))
    for number in range(24):
        sequence = edited(bench, [first, far] if number % 2 else [second])
        for start, flag in ((AT - 80 + number, 99), (AT + 240 + number, 147)):
            bench.add(start, "100M", sequence[start : start + 100], flag=flag, name=f"pair{number}")
        start = AT + 840 + number
        bench.add(start, "100M", sequence[start : start + 100], flag=16 * (number % 4 > 1))
    fields = [(record["GT"], record["PS"]) for record in bench.call()]
    assert fields == [("0|1", str(AT + 1)), ("1|0", str(AT + 1)), ("0/1", ".")]


def test_mismatches_that_an_indel_explains_are_not_called(bench):
    edits = [(AT, 2, "")]
    bench.cover(edits, step=4)
    sequence = edited(bench, edits)
    for overhang in [2, 3, 4] * 5:  # too near the end of the read for the aligner to open a gap
        start = AT + overhang - 100
        bench.add(start, "100M", sequence[start : start + 100])
    records = bench.call()
    assert len(records) == 1
    assert haplotypes(bench, records) == [sequence, sequence]


def test_snvs_only_leaves_out_the_indels(bench):
    bench.cover([snv(bench, AT), (AT + 4, 3, ""), (2000, 0, "TT")], step=4)
    assert len(bench.call()) == 3
    assert [record.position for record in bench.call(snvs_only=True)] == [AT + 1]


def test_a_burst_of_poor_bases_on_one_strand_is_not_a_variant(bench):
    bench.cover(step=6, flag=0)
    bench.cover([snv(bench, AT)], span=(1401, 1500), flag=16, quality="-")
    bench.cover(step=20, flag=16)
    assert bench.call() == []


def test_a_paralog_is_not_a_cluster_of_variants(bench):
    bench.cover(step=3)
    paralog = [snv(bench, at) for at in range(1410, 1700, 25)]
    bench.cover(paralog, step=3, span=(1400, 1600), mapq=25)
    assert {(record.filter, record["GT"]) for record in bench.call()} == {("Mismapped", "0/0")}


def test_low_base_quality_and_mapq_can_be_excluded(bench):
    bench.cover([snv(bench, AT)], span=(1401, 1500), step=5)
    bench.cover([snv(bench, AT)], span=(1401, 1500), quality="5")
    bench.cover([snv(bench, AT)], span=(1401, 1500), step=20, mapq=30)
    depths = [
        bench.call(**options)[0]["DP"]
        for options in ({}, {"min_base_quality": 21}, {"min_mapq": 31})
    ]
    assert depths == ["35", "25", "30"]
