"""--sites, --gvcf, --explain, --report, the frame, and what other programs make of the VCF."""

import subprocess
from html.parser import HTMLParser

import pysam
import pytest

import allelic
from allelic.cli import main
from tests.calling.support import body, call_case, other_base, parse

AT = 1500
HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def write_panel(path, sites):
    lines = ("\t".join(map(str, site)) + "\t.\t.\t.\n" for site in sites)
    path.write_text(HEADER + "".join(lines))
    return path


def test_sites_gives_one_record_each_with_the_panels_alleles(bench, tmp_path):
    bench.reference += bench.reference[::-1] * 2
    ref = bench.reference
    changed = {at: other_base(ref[at]) for at in (500, 700, 701, 900)}
    bench.cover(
        [*((at, 1, base) for at, base in changed.items()), (AT, 3, "")], step=5, span=(0, 2500)
    )
    bench.cover(step=5, span=(2, 2500))
    absent = sorted(set("ACGT") - {ref[500], changed[500]})
    expected = [
        (301, ref[300], other_base(ref[300]), "0/0"),
        (501, ref[500], f"{absent[0]},{changed[500]}", "0/2"),
        (501, ref[500], absent[1], "0/0"),
        (701, ref[700:702], changed[700] + changed[701], "0/1"),
        (1101, ref[1100], ref[1100] + "TTG", "0/0"),
        (1201, ref[1200], "<DEL>", "./."),
        (AT - 1, ref[AT - 2 : AT + 5], ref[AT - 2 : AT] + ref[AT + 3 : AT + 5], "0/1"),
        (2621, ref[2620], other_base(ref[2620]), "./."),
        (8001, ref[8000], other_base(ref[8000]), "./."),
    ]
    panel = write_panel(
        tmp_path / "panel.vcf", [("c", at, f"rs{at}", r, a) for at, r, a, _ in expected]
    )
    records = bench.call(sites=panel)
    called = ["/".join(sorted(record["GT"].replace("|", "/").split("/"))) for record in records]
    assert [
        (r.position, r.ref, ",".join(r.alts), gt) for r, gt in zip(records, called, strict=True)
    ] == expected
    assert [line.split("\t")[2] for line in body(tmp_path / "calls.vcf")][:2] == ["rs301", "rs501"]
    assert records[0]["AD"] == "40,0"
    assert [int(n) > 50 for n in records[0]["PL"].split(",")] == [False, True, True]
    assert records[-1]["PL"] == records[-2]["PL"] == "0,0,0"


def test_a_panel_of_another_build_is_refused(bench, tmp_path):
    bench.cover()
    panel = write_panel(
        tmp_path / "panel.vcf",
        [("c", AT + 1, ".", other_base(bench.reference[AT]), bench.reference[AT])],
    )
    with pytest.raises(allelic.AllelicError, match=f"REF at c:{AT + 1} .* different builds"):
        bench.call(sites=panel)


def test_the_truth_as_a_panel(genome, tmp_path, request):
    _, records = call_case(genome, tmp_path / "whole.vcf", sites=genome.truth)
    with pysam.VariantFile(genome.truth) as truth:
        true = [(r.chrom, r.pos, r.alleles, sorted(r.samples[0].alleles)) for r in truth]
    assert [(r.contig, r.position, (r.ref, *r.alts)) for r in records] == [
        site[:3] for site in true
    ]
    right = [
        "." not in r["GT"] and r.genotype == site[3] for r, site in zip(records, true, strict=True)
    ]
    assert sum(right) > 0.98 * len(right)
    request.getfixturevalue("tiny_shards")
    call_case(genome, tmp_path / "split.vcf", sites=genome.truth)
    assert body(tmp_path / "split.vcf") == body(tmp_path / "whole.vcf")


def test_gvcf_blocks_tile_what_is_covered(bench):
    edits = [(AT, 1, other_base(bench.reference[AT])), (1800, 3, "")]
    bench.cover(edits, step=4, span=(1000, 2001))
    covered = []
    for record in bench.call(gvcf=True):
        end = int(record.info.get("END", record.position + len(record.ref) - 1))
        covered += range(record.position, end + 1)
        assert record.alts[-1] == "<NON_REF>"
        assert record.ref[0] == bench.reference[record.position - 1]
        if "END" in record.info:
            depth = [
                sum(start < at <= start + 100 for start in range(1000, 2001, 4))
                for at in range(record.position, end + 1)
            ]
            assert record.position > 1700 or int(record["MIN_DP"]) == min(depth)
        else:
            assert (record["GT"], len(record["PL"].split(","))) == ("1/1", 6)
    assert covered == list(range(1001, 2104))


def test_a_gvcf_holds_the_plain_calls_whatever_the_shards(genome, genome_calls, tmp_path, request):
    _, records = call_case(genome, tmp_path / "whole.vcf", gvcf=True)
    calls = [r for r in records if "END" not in r.info and r.filter != "RefCall"]
    variants = [(r.position, r.alts[:-1], r["GT"]) for r in calls]
    assert variants == [(r.position, r.alts, r["GT"]) for r in parse(genome_calls[0])]
    assert {r["GT"] for r in records if r.filter == "RefCall"} - {"./."} == {"0/0"}
    request.getfixturevalue("tiny_shards")
    call_case(genome, tmp_path / "split.vcf", gvcf=True)
    assert body(tmp_path / "split.vcf") == body(tmp_path / "whole.vcf")


def test_bcftools_merges_gvcfs(cohort, tmp_path, program):
    paths = [tmp_path / f"{number}.g.vcf.gz" for number in range(3)]
    for bam, path in zip(cohort.bams, paths, strict=False):
        allelic.call(bam, reference=cohort.reference, output=path, gvcf=True)
    words = [
        program("bcftools"),
        "merge",
        "--gvcf",
        cohort.reference,
        *paths,
        "-o",
        tmp_path / "all.vcf",
    ]
    subprocess.run(words, check=True)
    variants = [record for record in parse(tmp_path / "all.vcf") if "END" not in record.info]
    assert sum(sample["GT"] == "0/0" for record in variants for sample in record.samples) > 20


@pytest.mark.parametrize("name", ["out.vcf.gz", "out.bcf"])
def test_compressed_outputs_are_indexed(genome, genome_calls, tmp_path, name):
    allelic.call(genome.reads, reference=genome.reference, output=tmp_path / name)
    with pysam.VariantFile(tmp_path / name) as records:
        positions = [record.pos for record in records.fetch("chr2")]
    assert positions == [
        record.position for record in parse(genome_calls[0]) if record.contig == "chr2"
    ]


@pytest.mark.parametrize("which", ["genome", "cohort"])
def test_other_programs_take_the_output(which, request, tmp_path, program):
    case = request.getfixturevalue(which)
    vcf = tmp_path / "out.vcf.gz"
    bcftools = program("bcftools")
    records = allelic.call(case.bams, reference=case.reference, output=vcf).statistics.records

    def run(*words):
        done = subprocess.run(words, capture_output=True, text=True, check=True, cwd=tmp_path)
        assert "[W::" not in done.stderr
        return done.stdout

    def without_header(text):
        return [line for line in text.splitlines() if not line.startswith("#")]

    normalised = run(bcftools, "norm", "-f", case.reference, "-c", "e", "-d", "all", vcf)
    assert without_header(normalised) == without_header(run(bcftools, "view", vcf))
    assert f"number of records:\t{records}\n" in run(bcftools, "stats", vcf)
    assert len(without_header(run(bcftools, "merge", "--force-samples", vcf, vcf))) == records
    sample = run(bcftools, "query", "-l", vcf).split()[0]
    assert (
        run(bcftools, "consensus", "-f", case.reference, "-s", sample, "-H", "1", vcf)
        != case.reference.read_text()
    )
    assert f"{records} variants loaded" in run(
        program("plink2"), "--vcf", vcf, "--freq", "--memory", "1000"
    )


def test_the_frame_has_the_files_values(genome, genome_calls):
    frame, records = allelic.call(genome.reads, reference=genome.reference), parse(genome_calls[0])
    assert frame.select("CHROM", "POS", "REF", "ALT", "GT").rows() == [
        (r.contig, r.position, r.ref, r.alts, r["GT"]) for r in records
    ]
    assert frame["AD"].to_list() == [[int(n) for n in r["AD"].split(",")] for r in records]
    assert frame["PS"].to_list() == [None if r["PS"] == "." else int(r["PS"]) for r in records]
    assert (
        allelic.call(genome.reads, reference=genome.reference, regions="chr1:1-2").schema
        == frame.schema
    )


def test_the_command_writes_to_standard_output_and_sums_up(genome, genome_calls, capsys):
    assert main(["call", str(genome.reads), "-f", str(genome.reference)]) == 0
    out, err = capsys.readouterr()
    records = parse(genome_calls[0])
    assert [line for line in out.splitlines() if line[0] != "#"] == body(genome_calls[0])
    with pysam.AlignmentFile(genome.reads) as reads:
        assert f"reads  {reads.mapped:,} used" in err
    heterozygous = sum(len(set(record.genotype)) == 2 for record in records)
    assert f"{len(records):,} records" in err
    assert f"het/hom {heterozygous / (len(records) - heterozygous):.2f}" in err


def test_explain(bench, capsys):
    base = other_base(bench.reference[AT])
    bench.cover([(AT, 1, base)], span=(1401, 1500))
    bench.cover(step=5)
    bench.cover(span=(1450, 1453), step=1, flag=1024)
    bench.cover([(2000, 1, other_base(bench.reference[2000]))], span=(1950, 1951), quality="+")
    words = ["call", str(bench.write()), "-f", str(bench.folder / "ref.fa"), "--explain"]

    def explained(position):
        assert main([*words, f"c:{position}"]) == 0
        return " ".join(capsys.readouterr().out.split())

    called = explained(AT + 1)
    for part in (
        "gives 1 record",
        "30 used; dropped: 3 duplicate",
        f"5 5 1: {AT + 1} {bench.reference[AT]}>{base}",
        "a paralog",
    ):
        assert part in called
    assert "ordinary errors account for" in explained(2001)
    assert "no usable read differs" in explained(701)


def test_the_report_has_its_figures_and_keeps_names_as_text(bench, tmp_path):
    bench.cover([(AT, 1, other_base(bench.reference[AT])), (2000, 2, "")], step=4)
    name = "<script>alert($x$)</script>"
    bam = bench.write(header=f"@RG\tID:1\tSM:{name}\n")
    allelic.call(
        bam, reference=tmp_path / "ref.fa", report=tmp_path / "r.html", plots=tmp_path / "plots"
    )
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "r.html").read_text())
    assert "script" not in tags
    assert name in texts
    figures = {path.stem for path in (tmp_path / "plots").iterdir()}
    assert figures == {
        "allele-fractions",
        "depth",
        "indel-sizes",
        "base-errors",
        "slips",
        "convergence",
        "genome-depth",
        "genome-fractions",
    }
    assert "mathdefault" not in (tmp_path / "plots" / "slips.svg").read_text()


def test_a_panel_with_a_site_at_every_base(bench, tmp_path):
    true = {AT + 3, AT + 4, AT + 50, AT + 88}
    bench.cover([(at, 1, other_base(bench.reference[at])) for at in true], step=5)
    bench.cover(step=5)
    sites = [
        ("c", at + 1, ".", bench.reference[at], other_base(bench.reference[at]))
        for at in range(AT, AT + 300)
    ]
    records = bench.call(sites=write_panel(tmp_path / "panel.vcf", sites))
    assert [record["GT"].count("1") for record in records] == [
        at in true for at in range(AT, AT + 300)
    ]
    assert max(int(record["PL"].split(",")[1]) for record in records) < 200


def test_a_site_that_a_panel_repeats(bench, tmp_path):
    bench.cover(step=5)
    site = "c", AT + 1, ".", bench.reference[AT], other_base(bench.reference[AT])
    records = bench.call(sites=write_panel(tmp_path / "panel.vcf", [site] * 4))
    assert [record["GT"] for record in records] == ["0/0"] * 4


def test_a_site_with_too_many_genotypes_is_refused(bench, tmp_path):
    bench.cover()
    base = bench.reference[AT]
    site = "c", AT + 1, ".", base, ",".join(base + "T" * size for size in range(1, 30))
    with pytest.raises(allelic.AllelicError, match="30 alleles, which at ploidy 8"):
        bench.call(sites=write_panel(tmp_path / "panel.vcf", [site]), ploidy=8)


def block_at(records, position):
    [block] = [r for r in records if r.position <= position <= int(r.info.get("END", 0))]
    return block


@pytest.mark.parametrize(("reads", "quality"), [(0, "I"), (1, "5"), (1, "I"), (2, "I"), (3, "?")])
def test_a_gvcf_has_the_models_likelihoods(bench, tmp_path, reads, quality):
    """They are those that the site gets when it is asked for, candidate or not."""
    base = other_base(bench.reference[AT])
    bench.cover(step=8)
    bench.cover([(AT, 1, base)], span=(1450, 1450 + reads), step=1, quality=quality)
    panel = write_panel(tmp_path / "panel.vcf", [("c", AT + 1, ".", bench.reference[AT], base)])
    [asked] = bench.call(sites=panel)
    [block] = bench.call(gvcf=True, regions=f"c:{AT + 1}")  # or the record of a weak allele
    phreds = [[int(n) for n in record["PL"].split(",")] for record in (block, asked)]
    assert phreds[0][:2] == pytest.approx(phreds[1][:2], abs=2)
    assert phreds[0][2] == pytest.approx(phreds[1][2], abs=8)
    assert int(block["GQ"]) <= int(asked["GQ"])


@pytest.mark.parametrize("doubt", [{"mapq": 0}, {"quality": "#"}], ids=str)
def test_a_gvcf_does_not_assert_the_reference_on_reads_that_say_nothing(bench, doubt):
    bench.cover(step=4, span=(0, 1000))
    bench.cover(step=4, span=(1000, 2000), **doubt)
    records = bench.call(gvcf=True)
    assert [block_at(records, at)["GT"] for at in (500, AT)] == ["0/0", "./."]


def test_overlapping_mates_count_once_in_a_gvcf(bench):
    for number in range(6):
        for flag in (99, 147):
            bench.add(AT, "100M", bench.reference[AT : AT + 100], flag=flag, name=f"pair{number}")
    [block] = bench.call(gvcf=True)
    assert (block["DP"], block["GQ"]) == ("6", "18")


def test_a_panels_spanning_deletion_is_genotyped(bench, tmp_path):
    base, changed = bench.reference[AT + 2], other_base(bench.reference[AT + 2])
    bench.cover([(AT, 6, "")], step=5)
    bench.cover([(AT + 2, 1, changed)], step=5)
    sites = [
        ("c", AT + 3, ".", base, f"{changed},*"),
        ("c", AT + 4, ".", bench.reference[AT + 3], "*"),
    ]
    records = bench.call(sites=write_panel(tmp_path / "panel.vcf", sites))
    assert [record.genotype for record in records] == [["*", changed], ["*", sites[1][3]]]
    assert [record["PL"].split(",").index("0") for record in records] == [4, 1]


def test_a_panels_symbolic_allele_keeps_its_end_and_its_definition(bench, tmp_path):
    bench.cover()
    definition = '##ALT=<ID=DEL,Description="Deletion">\n'
    text = HEADER.replace("#CHROM", definition + "#CHROM")
    (tmp_path / "panel.vcf").write_text(f"{text}c\t{AT}\t.\tN\t<DEL>\t.\t.\tEND={AT + 900}\n")
    [record] = bench.call(sites=tmp_path / "panel.vcf")
    assert record.info["END"] == str(AT + 900)
    assert definition in (tmp_path / "calls.vcf").read_text()


def test_a_cohorts_frame_has_the_files_values_under_the_version_that_defines_them(cohort, tmp_path):
    _, records = call_case(cohort, tmp_path / "calls.vcf")
    assert (tmp_path / "calls.vcf").read_text().startswith("##fileformat=VCFv4.3\n")
    frame = allelic.call(cohort.bams, reference=cohort.reference)
    cells = [(record, sample) for record in records for sample in record.samples]
    assert frame["GT"].to_list() == [sample["GT"] for _, sample in cells]
    assert frame["GP"].to_list() == [[float(p) for p in s["GP"].split(",")] for _, s in cells]
    assert frame["AF"].to_list() == [[float(f) for f in r.info["AF"].split(",")] for r, _ in cells]
    assert frame["GP"].list.sum().to_list() == pytest.approx([1] * len(frame), abs=0.01)
