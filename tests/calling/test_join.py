"""``join`` against the joint call, against priors worked by hand, and on gVCFs of every form."""

import gzip
import json
import math
import os
import random
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pysam
import pysam.bcftools
import pytest

import allelic
from allelic.calling.join import loci, plan
from allelic.cli import main
from allelic.simulate import Case, simulate
from benchmarks.join import agreement
from tests.calling.support import body, call_case, other_base, parse, passing, random_bases

BASES = random_bases(3000, 1)
AT = 1000  # counted from 1, as are all positions here
REF, ALT = BASES[AT - 1], other_base(BASES[AT - 1])
HETEROZYGOUS, HOMOZYGOUS = "0/1:5,5,0:90,0,90,120,120,200", "1/1:0,9,0:200,27,0,200,27,200"


def make_gvcfs(case, folder, **options):
    paths = [folder / f"{bam.stem}.g.vcf.gz" for bam in case.bams]
    for bam, path in zip(case.bams, paths, strict=True):
        allelic.call(bam, reference=case.reference, output=path, gvcf=True, **options)
    return paths


@pytest.fixture(scope="module")
def shallow(tmp_path_factory):
    """A cohort at 4x, its gVCFs, and the path of their join."""
    folder = tmp_path_factory.mktemp("shallow")
    case = simulate(folder, length=120_000, contigs=3, samples=12, depth=4, seed=21)
    gvcfs = make_gvcfs(case, folder)
    allelic.join(gvcfs, reference=case.reference, output=folder / "joined.vcf", threads=1)
    return case, gvcfs, folder / "joined.vcf"


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(plan, "SHARD_BYTES", 1)
    monkeypatch.setattr(loci, "CELLS_AT_ONCE", 50)


def block(start, end, phreds="0,30,200", depth=10):
    genotype = "/".join("0" * phreds.count(","))
    fields = f"GT:DP:MIN_DP:PL\t{genotype}:{depth + 3}:{depth}:{phreds}"
    return f"c\t{start}\t.\t{BASES[start - 1]}\t<NON_REF>\t.\t.\tEND={end}\t{fields}"


def record(values, at=AT, ref=REF, alts=ALT, keys="GT:AD:PL", verdict="PASS", info="."):
    return f"c\t{at}\t.\t{ref}\t{alts},<NON_REF>\t.\t{verdict}\t{info}\t{keys}\t{values}"


class Written:
    """gVCFs of one contig, written line by line."""

    def __init__(self, folder):
        self.folder, self.paths, self.reference = folder, [], folder / "ref.fa"
        self.reference.write_text(f">c\n{BASES}\n")

    def add(self, *lines, name=None, header=""):
        name, path = name or f"s{len(self.paths)}", self.folder / f"{len(self.paths)}.g.vcf"
        columns = f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{name}"
        path.write_text("\n".join([f"##fileformat=VCFv4.2\n{header}{columns}", *lines, ""]))
        self.paths.append(path)

    def join(self, **options):
        output = self.folder / "joined.vcf"
        allelic.join(self.paths, reference=self.reference, output=output, **options)
        return parse(output)


@pytest.fixture
def written(tmp_path):
    return Written(tmp_path)


def column(record, field):
    return [sample[field] for sample in record.samples]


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
    assert alike > 0.85 * total
    assert added < 0.04 * total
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


def test_the_command_takes_a_list_and_keeps_few_files_open(written):
    for _ in range(60):
        written.add(block(1, AT - 1), record(HETEROZYGOUS))
    listed = written.folder / "list.txt"
    listed.write_text("".join(f"{path.name}\r\n" for path in written.paths))
    done = subprocess.run(
        [sys.executable, "-m", "allelic", "join", "-b", listed, "-f", written.reference],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)),
        capture_output=True,
        text=True,
    )
    assert "1 records: 1 SNVs" in done.stderr
    assert done.stdout.count("\t0/1:") == 60


def test_every_form_of_file_gives_the_same_records(shallow, tmp_path):
    case, gvcfs, joined = shallow
    texts = [gzip.decompress(path.read_bytes()) for path in gvcfs]
    names = "a.vcf", "b.vcf.gz", "c.vcf.gz", "d.bcf", "e.vcf", "f.vcf.gz", "g.vcf.gz", "h.vcf.gz"
    paths = [tmp_path / name for name in names]
    paths[0].write_bytes(texts[0].rstrip())
    paths[1].write_bytes(gzip.compress(texts[1].replace(b"\nchr2", b"\n  \nchr2", 1) + b"\n\n"))
    paths[2].write_bytes(gvcfs[2].read_bytes())  # with no index
    pysam.bcftools.view("-Ob", "-o", str(paths[3]), str(gvcfs[3]), catch_stdout=False)
    paths[4].write_bytes(b"\xef\xbb\xbf" + texts[4].replace(b"\n", b"\r\n"))
    paths[5].write_bytes(gvcfs[5].read_bytes())
    pysam.tabix_index(str(paths[5]), preset="vcf", csi=True)
    paths[6].write_bytes(gvcfs[6].read_bytes())  # with another file's
    (tmp_path / "g.vcf.gz.tbi").write_bytes(gvcfs[0].with_suffix(".gz.tbi").read_bytes())
    order = {b"chr2": 1, b"chr1": 2, b"chr3": 3}
    lines = sorted(texts[7].splitlines(True), key=lambda line: order.get(line[:4], 0))
    (tmp_path / "h.vcf").write_bytes(b"".join(lines))
    pysam.tabix_index(str(tmp_path / "h.vcf"), preset="vcf")
    allelic.join([*paths, *gvcfs[8:]], reference=case.reference, output=tmp_path / "out.vcf")
    assert body(tmp_path / "out.vcf") == body(joined)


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


def test_gvcfs_of_the_first_release_and_of_gatk(written):
    keys = "GT:GQ:DP:AD:ADF:ADR:PL:PS"
    values = "1/1:36:8:0,8,0:0,1,0:0,7,0:106,25,0,106,24,106:."
    written.add(record(values, keys=keys, info="DP=8;AC=2,0;AN=2"))
    written.add(
        f"c\t{AT}\t.\t{REF}\t<NON_REF>\t.\tPASS\tEND={AT}\tGT:GQ:DP:MIN_DP:PL\t./.:0:3:3:0,0,0"
    )
    deletion = record(HETEROZYGOUS, AT - 2, BASES[AT - 3 : AT + 1], BASES[AT - 3], verdict=".")
    values = "1/2:0,5,5,0:400,200,180,200,0,180,400,200,200,400"
    written.add(deletion, record(values, alts=f"*,{ALT}", verdict="."))
    first, second = written.join()
    assert (column(first, "GT")[2], column(second, "GT")) == ("0/1", ["1/1", "./.", "0/1"])
    assert (second["ADR"], "MQ" in second.info) == ("0,7", False)


def test_an_allele_that_cannot_be_genotyped_draws_a_warning(written):
    written.add(record(HOMOZYGOUS, alts="<DEL>"))
    with pytest.warns(allelic.AllelicWarning, match="1 of the samples' alleles"):
        assert written.join() == []


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([record(HETEROZYGOUS).replace(",<NON_REF>", "")], {}, f"at c:{AT}: .* no <NON_REF>"),
        ([record("0/1:5,5,0", keys="GT:AD")], {}, "no PL"),
        ([record("0/1:5,5,0:9,0,9")], {}, "no PL"),
        ([block(2000, 2100), block(1, 10)], {}, "out of order"),
        ([record(HETEROZYGOUS, ref=ALT, alts=REF)], {}, f"REF at c:{AT} .* different builds"),
        ([block(1, 10).replace("c", "chrc", 1)], {}, "differ by 'chr'"),
        ([], {"header": "##contig=<ID=c,length=99>\n"}, "c has 99 bases"),
        ([], {"header": "##allelicRates={}\n"}, "allelicRates line"),
        ([], {"name": "s0"}, r"0.g.vcf and .*1.g.vcf both hold s0"),
        ([], {"name": "one\ttwo"}, "has 2 samples"),
    ],
)
def test_bad_input_is_refused_and_an_old_output_kept(written, lines, options, message):
    written.add(record(HETEROZYGOUS))
    written.join()
    before = (written.folder / "joined.vcf").read_text()
    written.add(*lines, **options)
    with pytest.raises(allelic.AllelicError, match=message):
        written.join()
    assert (written.folder / "joined.vcf").read_text() == before


def test_a_gvcf_with_no_records_is_a_sample_with_no_calls(written):
    written.add(record(HETEROZYGOUS))
    written.add()
    assert column(written.join()[0], "GT") == ["0/1", "./."]


def test_cut_and_damaged_files_and_misuse(shallow, tmp_path, capsys):
    case, gvcfs, _ = shallow
    whole, path = gvcfs[0].read_bytes(), tmp_path / "bad.vcf.gz"
    (tmp_path / "bad.vcf.gz.tbi").write_bytes(gvcfs[0].with_suffix(".gz.tbi").read_bytes())
    middle = len(whole) // 2
    for content in (whole[:-28], whole[:middle] + bytes(50) + whole[middle + 50 :]):
        path.write_bytes(content)
        with pytest.raises(allelic.AllelicError, match=r"bad.vcf.gz is truncated"):
            allelic.join(path, reference=case.reference)
    reference = ["-f", str(case.reference)]
    assert main(["join", *reference]) == 2
    assert main(["join", str(case.bams[0]), *reference]) == 1
    assert main(["join", str(gvcfs[0]), *reference, "-o", str(gvcfs[0])]) == 1
    assert "is also an input" in capsys.readouterr().err


@pytest.mark.filterwarnings("error")
def test_garbled_lines_give_records_or_an_error(written):
    rng = random.Random(1)
    keys = "GT:AD:ADF:ADR:PL:PS:THIN"
    values = "0|1:5,5,0:2,2,0:3,3,0:90,0,90,120,120,200:7:0.5"
    line, outcomes = record(values, keys=keys, info="MQ=60;REJECTED=Strand"), set()
    written.add(block(1, 3000))
    for _ in range(150):
        at = rng.randrange(len(line))
        garbled = (
            line[:at] + rng.choice(["", *"\t,:;./|9A*", "9" * 30]) + line[at + rng.randrange(9) :]
        )
        del written.paths[1:]
        written.add(block(1, 10), garbled, block(2900, 3000))
        try:
            outcomes.add(len(written.join(threads=1)))
        except (allelic.AllelicError, allelic.AllelicWarning):
            outcomes.add("refused")
    assert outcomes >= {1, "refused"}
