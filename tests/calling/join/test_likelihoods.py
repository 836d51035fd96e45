"""``join`` against the joint call, and against priors worked by hand."""

import gzip
import json
import math
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import allelic
from allelic.simulate import Case, simulate
from benchmarks.join import agreement
from tests.calling.join.gvcfs import (
    ALT,
    AT,
    BASES,
    HETEROZYGOUS,
    HOMOZYGOUS,
    REF,
    block,
    column,
    make_gvcfs,
    record,
)
from tests.calling.support import body, call_case, other_base, parse, passing


def test_it_gives_the_genotypes_and_the_fields_of_a_joint_call(shallow, tmp_path):
    case, _, joined = shallow
    call_case(case, tmp_path / "joint.vcf")
    total, alike, added = agreement(tmp_path / "joint.vcf", joined)
    assert total > 1500
    assert alike >= 0.96 * total
    assert added <= 0.03 * total
    ours, theirs = (
        [line for line in path.read_text().splitlines() if line.startswith("#")]
        for path in (joined, tmp_path / "joint.vcf")
    )
    assert ours == theirs
    joint = {(each.contig, each.position): each for each in parse(tmp_path / "joint.vcf")}
    pairs = [(each, joint.get((each.contig, each.position))) for each in passing(parse(joined))]
    pairs = [
        (one, other) for one, other in pairs if other and len(one.alts) == len(other.alts) == 1
    ]
    assert all(one.samples[0].keys() == other.samples[0].keys() for one, other in pairs)
    gaps = sorted(abs(float(one.info["AF"]) - float(other.info["AF"])) for one, other in pairs)
    assert gaps[len(gaps) * 9 // 10] < 0.02


def test_the_real_cohort(data, tmp_path):
    """Most of what differs lies in repeats, where the joint call realigns to others' alleles."""
    folder = data / "reads" / "cohort"
    case = Case(folder)
    call_case(case, tmp_path / "joint.vcf")
    allelic.join(make_gvcfs(case, tmp_path), reference=case.reference, output=tmp_path / "j.vcf")
    total, alike, added = agreement(tmp_path / "joint.vcf", tmp_path / "j.vcf")
    assert alike > 0.87 * total
    assert added < 0.04 * total
    [artefact] = [each for each in parse(tmp_path / "joint.vcf") if each.position == 20_016_049]
    assert artefact.filter != "PASS"  # all its ALT reads, in seven samples, are on one strand
    total, alike, _ = agreement(tmp_path / "joint.vcf", tmp_path / "j.vcf", snvs_only=True)
    assert alike > 0.96 * total


def test_any_split_gives_the_same_records(shallow, tmp_path, small_shards):
    case, gvcfs, joined = shallow
    output, shards = tmp_path / "out.vcf", []
    options = {"reference": case.reference, "output": output}
    allelic.join(gvcfs, **options, threads=3, progress=lambda _, total: shards.append(total))
    assert shards[0] > 6
    assert body(output) == body(joined)
    with ThreadPoolExecutor(2) as executor:
        allelic.join(gvcfs, **options, executor=executor)
    assert body(output) == body(joined)
    parts = []
    for regions in (
        "chr1:1-16384",
        "chr1:16385-20011,chr1:20012-40000",
        "chr2,chr3:1-777",
        "chr3:778-",
    ):
        allelic.join(gvcfs, **options, regions=regions)
        parts += body(output)
    assert parts == body(joined)


def test_the_frame_has_the_files_calls(shallow):
    case, gvcfs, joined = shallow
    frame = allelic.join(gvcfs, reference=case.reference)
    assert frame["GT"].to_list() == [call for each in parse(joined) for call in column(each, "GT")]
    assert allelic.join(gvcfs, reference=case.reference, regions="chr1:1-2").is_empty()


def test_a_weak_allele_is_listed_and_is_called_where_others_have_it(bench, written):
    edit = [(AT - 1, 1, ALT)]
    bench.cover(span=(AT - 60, AT - 30), step=10)
    bench.cover(edit, span=(AT - 50, AT - 49), quality="5")
    [weak] = [each for each in bench.call(gvcf=True) if "END" not in each.info]
    assert (weak.position, weak.alts, weak.filter) == (AT, [ALT, "<NON_REF>"], "RefCall")
    assert (weak["GT"], weak["AD"]) == ("0/0", "3,1,0")
    assert bench.call() == []
    bench.call(gvcf=True)
    written.paths.append((bench.folder / "calls.vcf").rename(bench.folder / "weak.vcf"))
    assert written.join() == []
    for _ in range(5):
        written.add(record(HETEROZYGOUS))
    [site] = written.join()
    assert (site["GT"], site["AD"]) == ("0/1", "3,1")
    assert site["PL"].split(",") == weak["PL"].split(",")[:3]


def test_blocks_give_their_likelihoods_and_least_depth_and_gaps_no_call(written):
    written.add(record(f"{HOMOZYGOUS}:9", info="MQ=50", keys="GT:AD:PL:DP"))
    written.add(block(900, 1100))
    written.add(block(1, AT - 1), block(AT + 1, 3000))
    written.add(block(AT, AT, "40,0,40"))
    written.add(block(900, 1100, "40,0,40"))  # which says so of some position, not of each
    [site] = written.join()
    assert column(site, "GT")[:4] == ["1/1", "0/0", "./.", "0/1"]
    assert column(site, "PL") == ["200,27,0", "0,30,200", "0,0,0", "40,0,40", "0,0,0"]
    assert column(site, "AD") == ["0,9", "10,0", "0,0", "0,0", "0,0"]
    assert column(site, "ADF")[:2] == [".", "."]
    assert site.info["MQ"] == "50"


def test_an_allele_that_a_record_lacks_has_the_likelihoods_of_non_ref(written):
    third = min(set("ACGT") - {REF, ALT})
    written.add(record("0/1:5,5,0:91,0,92,93,94,95"))
    written.add(record("1/1:0,9,0:200,27,0,201,28,202", alts=third))
    [site] = written.join()
    phreds = [each.split(",") for each in column(site, "PL")]
    if site.alts == [third, ALT]:
        phreds = [[each[index] for index in (0, 3, 5, 1, 4, 2)] for each in phreds]
    assert [",".join(each) for each in phreds] == ["91,0,92,93,94,95", "200,201,202,27,28,0"]


def test_without_the_population_the_posterior_is_that_of_the_samples_own_rates(written):
    rates = (
        '##allelicRates={"snv_rate":0.01,"indel_rate":1e-4,"repeat_rate":1e-3,"complex_rate":1e-5,'
        '"homozygous":0.2}\n'
    )
    written.add(record("0/1:1,1,0:20,0,10,30,30,40"), header=rates)
    written.add(record(HOMOZYGOUS))
    [site] = written.join(population_prior=False)
    weights = [1 * 10**-2, 0.01 * 0.8, 0.01 * 0.2 * 10**-1]
    expected = [weight / math.fsum(weights) for weight in weights]
    assert [float(each) for each in site["GP"].split(",")] == pytest.approx(expected, abs=1e-3)


def test_each_group_has_its_own_prior(written):
    for values in ["0/0:1,0,0:0,3,30,3,30,30"] * 2 + [HOMOZYGOUS] * 10:
        written.add(record(values))
    for _ in range(10):
        written.add(block(1, 3000))
    groups = {f"s{n}": "with" if n in range(1, 12) else "without" for n in range(22)}
    dosages = [float(each) for each in column(written.join(groups=groups)[0], "DS")]
    assert dosages[1] > dosages[0] + 0.5
    assert len(set(column(written.join()[0], "DS")[:2])) == 1


def test_phase_is_kept_and_a_haplotypes_evidence_counts_once(written):
    keys, second = "GT:AD:PL:PS", {"at": AT + 1, "ref": BASES[AT], "alts": other_base(BASES[AT])}
    values = f"1|0:5,5,0:90,0,90,120,120,200:{AT}"
    written.add(record(values, keys=keys), record(values, keys=keys, **second))
    written.add(block(1, 3000))
    assert [(r["GT"], r["PS"], r["PL"]) for r in written.join()] == [
        ("1|0", str(AT), "90,0,90")
    ] * 2


def test_one_allele_is_one_however_the_records_spell_it(written):
    deletion = {"ref": BASES[AT - 1 : AT + 2], "alts": REF}
    written.add(record(HETEROZYGOUS, **deletion))
    padded = {"ref": BASES[AT - 1 : AT + 5], "alts": REF + BASES[AT + 2 : AT + 5]}
    written.add(record(HOMOZYGOUS, **padded))
    [site] = written.join()
    assert (site.ref, site.alts, column(site, "GT")) == (deletion["ref"], [REF], ["0/1", "1/1"])

    # Two substitutions, or a deletion and an insertion.
    at = next(at for at in range(2000, 2900) if BASES[at] != BASES[at + 1])
    before, one, two = BASES[at - 1 : at + 2]
    new = next(base for base in "ACGT" if base not in (one, two))
    written.paths.clear()
    for _ in range(2):
        written.add(record(HOMOZYGOUS, at + 1, one + two, two + new))
    written.add(
        record(HOMOZYGOUS, at, before + one, before), record(HOMOZYGOUS, at + 2, two, two + new)
    )
    sites = written.join()
    assert [(site.position, site.alts) for site in sites] == [(at + 1, [two]), (at + 2, [new])]
    assert all(column(site, "GT") == ["1/1"] * 3 for site in sites)
    assert all(column(site, "AD") == ["0,9"] * 3 for site in sites)


def test_a_sample_whose_allele_finds_no_room_gets_no_call(written):
    for number in range(30):
        written.add(record(HOMOZYGOUS, alts=REF + other_base(BASES[AT]) * (number + 1)))
    [site] = written.join()
    calls = column(site, "GT")
    assert (len(site.alts), calls.count("./.")) == (23, 7)
    for number, call in enumerate(calls):
        assert call == "./." or len(site.alts[int(call.split("/")[0]) - 1]) == number + 2


def test_a_supported_allele_keeps_its_filter(written):
    written.add(record("0/0:20,6,0:0,9,300,70,320,400", verdict="Strand"))
    written.add(block(1, 3000))
    [site] = written.join()
    assert (site.filter, site["AD"]) == ("Strand", "20,6")


def test_a_pools_minor_allele_keeps_a_record(written):
    written.add(record("0:950,50,0:0,900,999:0.04", keys="GT:AD:PL:AF_LOW"))
    [site] = written.join()
    assert (site.filter, site["GT"], site["AD"]) == ("Mixed", "0", "950,50")


def test_recurring_paralogous_reads_are_not_called(written):
    for info in ("PARALOG=1", "."):
        written.paths.clear()
        for _ in range(10):
            written.add(record("0/0:9,5,0:12,0,90,50,100,200", verdict="RefCall", info=info))
        assert len(passing(written.join())) == (info == ".")


def test_ploidy_is_that_of_each_gvcf_unless_it_is_given(written):
    written.add(record("1:0,9,0:200,0,200"))
    written.add(record(HOMOZYGOUS))
    written.add(block(1, 10, "0,99"))
    [site] = written.join()
    assert column(site, "GT") == ["1", "1/1", "."]
    [site] = written.join(ploidy=1)
    assert (column(site, "GT"), column(site, "PL")[1]) == (["1", "1", "."], "200,0")
    with pytest.raises(allelic.AllelicError, match=f"0.g.vcf has ploidy 1 at c:{AT}"):
        written.join(ploidy=2)


def test_tetraploids(tmp_path):
    case = simulate(tmp_path, length=20_000, samples=4, depth=30, ploidy=4, seed=22)
    gvcfs = make_gvcfs(case, tmp_path, ploidy=4)
    allelic.join(gvcfs, reference=case.reference, output=tmp_path / "joined.vcf")
    call_case(case, tmp_path / "joint.vcf", ploidy=4)
    total, alike, added = agreement(tmp_path / "joint.vcf", tmp_path / "joined.vcf")
    assert alike > 0.93 * total > 80
    assert added < 0.03 * total


def test_a_pedigree_phases_a_child_and_finds_a_new_mutation(written):
    sure, new = "0,90,900", {"at": 2000, "ref": BASES[1999], "alts": other_base(BASES[1999])}
    strong = "0/1:15,15,0:400,0,400,450,450,900"
    written.add(record(HETEROZYGOUS), record(strong, **new), name="child")
    written.add(record(HOMOZYGOUS), block(1500, 3000, sure), name="father")
    written.add(block(1, 3000, sure), name="mother")
    pedigree = written.folder / "trio.ped"
    pedigree.write_text("f child father mother 1 0\nf father 0 0 1 0\nf mother 0 0 2 0\n")
    inherited, mutation = written.join(pedigree=pedigree)
    assert (inherited["GT"], inherited["DNQ"]) == ("1|0", "0")
    assert int(mutation["DNQ"]) > 20


def test_duplicates_are_found_and_contradict_a_pedigree(tmp_path):
    case = simulate(tmp_path, length=200_000, samples=2, depth=15, seed=23)
    gvcfs = make_gvcfs(case, tmp_path)
    text = gzip.decompress(gvcfs[0].read_bytes()).replace(b"\tsample1\n", b"\ttwin\n")
    (tmp_path / "twin.vcf").write_bytes(text)
    gvcfs.append(tmp_path / "twin.vcf")
    summary = tmp_path / "run.json"
    [pair] = allelic.join(
        gvcfs, reference=case.reference, output=os.devnull, json=summary
    ).relatives
    assert (pair.one, pair.other, pair.relation) == ("sample1", "twin", "duplicates")
    content = json.loads(summary.read_text())
    assert content["data"]["twin"]["relatives"] == "sample1 (duplicates)"
    assert content["samples"][0]["snvs"] == content["samples"][2]["snvs"] > 100
    (tmp_path / "duo.ped").write_text("f twin sample1 0 1 0\ng sample2 0 0 1 0\n")
    with pytest.raises(allelic.AllelicError, match="sample1 is not the father of twin"):
        allelic.join(gvcfs, reference=case.reference, pedigree=tmp_path / "duo.ped")


def test_phase_tells_which_haplotypes_a_parent_has(written):
    """The mother has each of two alleles on a copy of its own, and passes on the second."""
    keys, second = "GT:AD:PL:PS", {"at": AT + 1, "ref": BASES[AT], "alts": other_base(BASES[AT])}
    left, right = (f"{call}:15,15,0:90,0,90,120,120,200:{AT}" for call in ("1|0", "0|1"))
    written.add(record(left, keys=keys), record("1/1:0,30,0:200,90,0,200,90,200", **second))
    written.add(record(left, keys=keys), record(left, keys=keys, **second))
    written.add(record(left, keys=keys), record(right, keys=keys, **second))
    (written.folder / "ped").write_text("f s0 s1 s2 1 0\n")
    sites = written.join(pedigree=written.folder / "ped")
    assert [(site["DNQ"], int(site["GQ"]) > 20) for site in sites] == [("0", True)] * 2


def test_a_new_allele_beside_a_parents_indel_gets_no_dnq(written):
    sure, strong = "0,90,900", "0/1:15,15,0:400,0,400,450,450,900"
    written.add(block(1, AT - 1, sure), record(strong), block(AT + 1, 3000, sure))
    deletion = record(strong, AT + 2, BASES[AT + 1 : AT + 4], BASES[AT + 1])
    written.add(block(1, AT + 1, sure), deletion, block(AT + 5, 3000, sure))
    written.add(block(1, 3000, sure))
    (written.folder / "ped").write_text("f s0 s1 s2 1 0\n")
    new = written.join(pedigree=written.folder / "ped")[0]
    assert (new["GT"].count("1"), new["DNQ"]) == (1, ".")


@pytest.mark.parametrize(
    ("reverse_ref", "reverse_alt", "verdict"), [(3, 0, "Strand"), (3, 1, "PASS"), (0, 0, "PASS")]
)
def test_errors_on_one_strand_show_in_the_whole_cohort(written, reverse_ref, reverse_alt, verdict):
    depths = f"1,2,0:{reverse_ref},{reverse_alt},0"
    for _ in range(8):
        written.add(record(f"0/1:{depths}:50,0,50,60,60,120", keys="GT:ADF:ADR:PL"))
    assert [site.filter for site in written.join()] == [verdict]
