import csv
import gzip
import io

import polars as pl
import pysam
import pytest

import allelic
from allelic.cli import main
from allelic.counting import shard as count_shard
from allelic.errors import UsageError
from allelic.reads import plan
from allelic.simulate import Case
from benchmarks.score import confident_truth
from tests.counting.mpileup import mpileup_rows
from tests.counting.pairs import random_pairs
from tests.reads.files import header_of, in_blocks, random_bases, record, write_fasta, write_reads

CONTIGS = {"a": random_bases(60_000), "b": "ACGTACGTRN", "unread": "GGCC"}
# True SNVs that version 0.1.0 missed, plus its calls elsewhere.
RELEASED_DISAGREEMENTS = {
    "novaseq-chr21": 38,
    "hiseq-chr20": 49,
    "hiseq-chr3a": 23,
    "hiseq-chr3b": 20,
}
SHORT_READ_CASES = ["novaseq-chr21", "hiseq-chr20", "hiseq-chr3a", "hiseq-chr3b"]
VCF_HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


@pytest.fixture(scope="module")
def fasta(tmp_path_factory):
    return write_fasta(tmp_path_factory.mktemp("genome") / "ref.fa", CONTIGS)


@pytest.fixture(scope="module")
def pairs(fasta):
    records = random_pairs("a", CONTIGS["a"], 3000, seed=1)
    return write_reads(fasta.parent / "pairs.bam", header_of(CONTIGS), records)


@pytest.fixture(scope="module")
def few(fasta):
    """At b:2, a C: two Cs, two Ts, a G, an N, a poor T and a deletion. Nothing covers b:8."""
    records = [record("r", "b", 0, f"A{base}GT") for base in "CCTTGN"]
    records.append(record("poor", "b", 0, "ATGT", qualities="I+II"))
    records.append(record("gap", "b", 0, "AGT", cigar="1M1D2M"))
    records.append(record("ambiguous", "b", 8, "AC"))
    return write_reads(fasta.parent / "few.bam", header_of(CONTIGS), records)


@pytest.mark.parametrize(("mapq", "quality"), [(1, 13), (0, 0), (20, 25), (1, 1)])
def test_counts_equal_those_of_mpileup(pairs, fasta, mapq, quality):
    expected = mpileup_rows(pairs, fasta, mapq=mapq, quality=quality)
    options = {"reference": fasta, "min_mapq": mapq, "min_base_quality": quality}
    assert allelic.count(pairs, all_sites=True, **options).rows() == expected
    assert allelic.count(pairs, **options).rows() == [row for row in expected if row[5]]


@pytest.mark.parametrize("name", ["hiseq-chr20", "amplicon-virus"])
def test_real_counts_equal_those_of_mpileup(data, name):
    case = Case(data / "reads" / name)
    found = allelic.count(case.reads, reference=case.reference, all_sites=True)
    assert found.rows() == mpileup_rows(case.reads, case.reference)


@pytest.mark.parametrize("name", RELEASED_DISAGREEMENTS)
def test_genotype_finds_the_true_snvs_in_the_table(data, name, tmp_path, capsys, monkeypatch):
    case, calls = Case(data / "reads" / name), tmp_path / "calls.tsv"
    assert main(["count", str(case.reads), "-f", str(case.reference)]) == 0
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(capsys.readouterr().out.encode())))
    assert main(["genotype", "-", "-o", str(calls)]) == 0
    called = pl.read_csv(calls, separator="\t").filter(mutationStatus="SNV")["position"]
    true = {snv.position + 1 for snv in confident_truth(case) if snv.kind == "snv"}
    # Heterozygotes in a third of the reads trade against the tail of the noise, so both count.
    assert len(true & set(called)) >= 0.94 * len(true)
    assert len(true ^ set(called)) <= RELEASED_DISAGREEMENTS[name]


def test_mates_are_one_observation_after_a_skip_too(fasta, tmp_path):
    bases, mate = CONTIGS["a"], {"mate_contig": "=", "mate_position": 1}
    records = [
        record("pair", "a", 0, bases[:30], flag=99, **mate),
        record("pair", "a", 0, bases[:10] + bases[20:30], flag=147, cigar="10M10N10M", **mate),
    ]
    reads = write_reads(tmp_path / "r.bam", header_of(CONTIGS), records)
    assert allelic.count(reads, reference=fasta, all_sites=True)["depth"].to_list() == [1] * 30


def test_the_default_rows_and_all_rows(few, fasta):
    site = "b", 2, "C", 2, "T", 2, 5
    assert allelic.count(few, reference=fasta).rows() == [site]
    others = [("b", at, ref, 8, "N", 0, 8) for at, ref in [(1, "A"), (3, "G"), (4, "T")]]
    assert allelic.count(few, reference=fasta, all_sites=True).rows() == sorted([site, *others])


def test_sites_from_a_bed_have_rows_even_without_reads(few, fasta, tmp_path):
    (bed := tmp_path / "sites").write_text("unread\t1\t3\nb\t7\t9\nb\t1\t2\n")
    assert allelic.count(few, reference=fasta, sites=bed).rows() == [
        ("b", 2, "C", 2, "T", 2, 5),
        ("b", 8, "T", 0, "N", 0, 0),
        ("b", 9, "N", 0, "N", 0, 0),
        ("unread", 2, "G", 0, "N", 0, 0),
        ("unread", 3, "C", 0, "N", 0, 0),
    ]


def _vcf(*sites):
    return VCF_HEADER + "".join("{}\t{}\t.\t{}\t{}\t.\t.\t.\n".format(*s.split()) for s in sites)


@pytest.mark.parametrize(
    ("alleles", "expected"),
    [
        (["C G"], ("G", 1)),
        (["c a"], ("A", 0)),
        (["C A,G"], ("G", 1)),
        (["C G", "C A"], ("G", 1)),
        (["CG C,GG"], ("G", 1)),
        (["CG C"], ("T", 2)),
        (["C <DEL>"], ("T", 2)),
        (["C ."], ("T", 2)),
    ],
)
def test_sites_from_a_vcf_count_its_alleles(few, fasta, tmp_path, alleles, expected):
    (vcf := tmp_path / "sites").write_text(_vcf("unread 1 G T", *(f"b 2 {a}" for a in alleles)))
    rows = [("b", 2, "C", 2, *expected, 5), ("unread", 1, "G", 0, "T", 0, 0)]
    assert allelic.count(few, reference=fasta, sites=vcf).rows() == rows
    assert allelic.count(few, reference=fasta, sites=vcf, regions="b").rows() == rows[:1]


def test_sites_in_any_container_but_not_cut_short(few, fasta, tmp_path):
    text, path = _vcf("b 2 C G").encode(), tmp_path / "sites"
    path.write_bytes(text.replace(b"#CHROM", b"##contig=<ID=b>\n#CHROM"))
    with (
        pysam.VariantFile(path) as old,
        pysam.VariantFile(tmp_path / "bcf", "wb", header=old.header) as new,
    ):
        new.write(next(old))
    windows = b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n"
    for content in (gzip.compress(text), in_blocks(text), (tmp_path / "bcf").read_bytes(), windows):
        path.write_bytes(content)
        assert allelic.count(few, reference=fasta, sites=path).rows() == [
            ("b", 2, "C", 2, "G", 1, 5)
        ]
    path.write_bytes(in_blocks(text)[:-28])
    with pytest.raises(allelic.AllelicError, match="truncated"):
        allelic.count(few, reference=fasta, sites=path)


def test_sites_of_another_build_are_refused(few, fasta, tmp_path):
    (vcf := tmp_path / "sites.vcf").write_text(_vcf("b 2 G T"))
    with pytest.raises(allelic.AllelicError, match=r"REF at b:2 .* different builds"):
        allelic.count(few, reference=fasta, sites=vcf)


@pytest.mark.parametrize("mode", ["default", "all", "sites"])
def test_any_threads_shards_or_regions_give_the_same_rows(
    pairs, fasta, tmp_path, monkeypatch, mode
):
    (bed := tmp_path / "sites.bed").write_text("a\t100\t40000\na\t50000\t50010\n")
    options = {
        "reference": fasta,
        "all_sites": mode == "all",
        "sites": bed if mode == "sites" else None,
    }
    whole = allelic.count(pairs, threads=1, **options)
    monkeypatch.setattr(plan, "SHARD_BYTES", 1)
    monkeypatch.setattr(plan, "_BYTES_PER_FILE", 1)
    monkeypatch.setattr(count_shard, "_MOST_GIVEN_ROWS", 5000)
    assert allelic.count(pairs, threads=3, **options).equals(whole)
    parts = [
        allelic.count(pairs, regions=r, **options) for r in ("a:1-777", "a:778-45000", "a:45001-")
    ]
    assert pl.concat(parts).equals(whole)


def test_files_hold_what_the_frame_does(pairs, few, fasta, tmp_path):
    frame = allelic.count([pairs, few], reference=fasta)
    assert frame.filter(sample="few").rows() == [("b", 2, "C", 2, "T", 2, 5, "few")]
    for name, separator in [("c.tsv", "\t"), ("c.csv", ","), ("c.tsv.gz", "\t")]:
        summary = allelic.count([pairs, few], reference=fasta, output=tmp_path / name)
        assert pl.read_csv(tmp_path / name, separator=separator).equals(frame)
        assert (summary.samples, summary.rows) == (("pairs", "few"), len(frame))


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    contigs = {"@SUM(A1)": "ACGT"}
    header = header_of(contigs, "@RG\tID:1\tSM:=1+1", '@RG\tID:2\tSM:a, "b"')
    records = [record("r", "@SUM(A1)", 0, "ATGT", tags=f"RG:Z:{group}") for group in "12"]
    reads, fasta = write_reads(tmp_path / "r.bam", header, records), tmp_path / "ref.fa"
    allelic.count(reads, reference=write_fasta(fasta, contigs), output=tmp_path / "c.csv")
    _, *rows = csv.reader((tmp_path / "c.csv").read_text().splitlines())
    assert [(row[0], row[7]) for row in rows] == [("'@SUM(A1)", "'=1+1"), ("'@SUM(A1)", 'a, "b"')]


def test_no_depth_is_capped(fasta, tmp_path):
    records = [record("r", "b", 0, bases) for bases in ("ACGT", "ATGT")] * 50_000
    reads = write_reads(tmp_path / "r.bam", header_of(CONTIGS), records)
    assert allelic.count(reads, reference=fasta).rows() == [
        ("b", 2, "C", 50_000, "T", 50_000, 100_000)
    ]


@pytest.mark.parametrize(
    "options", [{"sites": "x", "all_sites": True}, {"min_mapq": -1}, {"output": "calls.vcf"}]
)
def test_bad_options(few, fasta, options):
    with pytest.raises(UsageError):
        allelic.count(few, reference=fasta, **options)
