import contextlib
import gzip
import os
import re
import struct
import sys

import numpy as np
import polars as pl
import pysam
import pysam.bcftools
import pytest
from polars.testing import assert_frame_equal

from allelic import AllelicError
from allelic.cli import main
from allelic.errors import AllelicWarning
from allelic.files import variants
from allelic.genetics.groups import read_groups
from allelic.jit import htslib_variants
from allelic.sites.job import site_freq
from tests.sites.files import simulated, vcf_text, write

SMALL = vcf_text(
    "C GT:DP:PL 0/1:4:40,0,300 0/0:3:0,9,70 1/1:.:.",
    "C,GTTTTTTTTTTTTTTTTTT GT:GL 1|2:-9,-8,-7.5,-6,0,-1e1 0:0,-2,-3 .:.",
    ". GT 0/0 ./. 0",
)


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(1)
    alleles = rng.integers(2, 5, 300)
    ploidy = rng.choice([1, 2], 100)
    return vcf_text(*(simulated(rng, rng.dirichlet([1] * n), ploidy, depth=3)[0] for n in alleles))


@pytest.mark.parametrize("kind", ["v", "z", "u", "b"])
@pytest.mark.parametrize("threads", [1, 3])
def test_every_format_chunking_and_thread_count_agrees(
    cohort, tmp_path, monkeypatch, kind, threads
):
    expected = site_freq(write(tmp_path, cohort))
    monkeypatch.setattr(variants, "PIECE", 20_000)
    table = site_freq(write(tmp_path, cohort, kind), threads=threads)
    assert_frame_equal(table, expected, check_exact=kind in "vz", abs_tol=1e-5)


@pytest.mark.parametrize(
    "saved",
    [
        SMALL.replace("\n", "\r\n").encode(),
        SMALL.encode("utf-8-sig"),
        SMALL.rstrip().encode(),
        SMALL.replace("\n", "\n\n").encode(),
        SMALL.replace("\n", "\t\t\n").encode(),
        SMALL.replace("\n", " \n").encode(),
        SMALL.replace("Depth", "Profondeur é").encode("latin-1"),
        SMALL.replace("\t0/1", "\t/0/1").encode(),
        gzip.compress(SMALL.encode()),
    ],
    ids=["crlf", "bom", "no-end", "blank", "tabs", "spaces", "latin-1", "vcf-4.4", "gzip"],
)
def test_a_vcf_as_saved_reads_like_the_clean_one(tmp_path, monkeypatch, saved):
    outlet, inlet = os.pipe()
    os.write(inlet, saved)
    os.close(inlet)
    with os.fdopen(outlet) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        assert site_freq("-").equals(site_freq(write(tmp_path, SMALL)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a VCF"),
        ("a,b\n1,2\n", "not a VCF"),
        (SMALL.replace("\t", " "), "no tab-separated #CHROM"),
        (SMALL.replace("s2", "s1"), "two samples named s1"),
        (SMALL.replace("\t1/1:.:.", ""), "line 15: .* its 3 samples"),
        (SMALL.replace("\t.:.", "\t.:.\t0/0"), "line 16: .* its 3 samples"),
        (SMALL.replace("0,9,70", "0,x,70"), "line 15: .* its samples' PL"),
        (SMALL.replace("1/1:", "1/2:"), "sample s3 names an allele"),
        (SMALL.replace("1\t2\t", "1\ttwo\t"), "line 16: this is not a valid VCF record"),
        (SMALL + SMALL, "line 18: this is not a valid VCF record"),
        (vcf_text("C,G PL 0,1,2,3"), "wrong number of likelihoods"),
        (vcf_text("C GT " + "/".join("0" * 65)), "past the limit"),
        (vcf_text(",".join("C" * 256) + " GT 0/1"), "past the limit"),
        (vcf_text(",".join("C" * 500) + " GT 0/1"), "past the limit"),
    ],
    ids=range(14),
)
def test_a_bad_vcf_is_refused_and_the_old_output_kept(tmp_path, text, message):
    output = tmp_path / "out.tsv"
    output.write_text("old")
    with pytest.raises(AllelicError, match=message):
        site_freq(write(tmp_path, text), output=output)
    assert output.read_text() == "old"


@pytest.mark.parametrize(("kind", "lost"), [("z", 28), ("z", 40), ("b", 28), ("u", 1)])
def test_a_truncated_file_is_refused(tmp_path, kind, lost):
    path = write(tmp_path, SMALL, kind)
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(AllelicError, match="truncated"):
        site_freq(path)


@pytest.mark.parametrize("kind", ["v", "u", "b"])
def test_damaged_bytes_give_frequencies_or_a_clear_error(tmp_path, kind):
    rng, path = np.random.default_rng(1), write(tmp_path, SMALL, kind)
    clean, read = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(200):
        damaged = clean.copy()
        damaged[-rng.integers(1, 250, 2)] = rng.choice(clean[-250:]), rng.integers(256)
        path.write_bytes(damaged.tobytes())
        with contextlib.suppress(AllelicError):
            assert site_freq(path, threads=1)["frequency"].is_between(0, 1).all()
            read += 1
    assert read < 200


def test_the_specification_files_are_read(data):
    paths = sorted((data / "spec" / "vcf").glob("*.vcf"))
    assert paths
    for path in paths:
        records = [line.split("\t") for line in path.read_text().splitlines() if line[0] != "#"]
        expected = [(r[0], int(r[1]), r[3], alt) for r in records for alt in r[4].split(",")]
        expected = [row for row in expected if row[3] not in ("<*>", "<NON_REF>")]
        assert site_freq(path).select("chrom", "pos", "ref", "alt").rows() == expected


def test_called_frequencies_equal_those_counted_by_htslib(tmp_path):
    rng = np.random.default_rng(2)
    genotypes = ["0/0", "0|1", "2/1", "11/3", "./.", "1", "0/0/2"]
    records = [",".join("C" * n for n in range(1, 12)) + " GT " + " ".join(row)
               for row in rng.choice(genotypes, (20, 30))]  # fmt: skip
    path = write(tmp_path, vcf_text(*records), "b")
    counted = [
        np.bincount([a for s in r.samples.values() for a in s["GT"] if a is not None], minlength=12)
        for r in pysam.VariantFile(path)
    ]
    expected = np.ravel([copies[1:] / copies.sum() for copies in counted])
    assert site_freq(path)["frequency"].to_list() == pytest.approx(expected)


def test_a_real_cohort_gives_the_frequencies_of_bcftools_own_em(data, tmp_path):
    folder, pileup, calls = data / "reads" / "cohort", tmp_path / "p.bcf", tmp_path / "calls.vcf"
    options = ["-B", "-r", "20:20000001-20020000", "-f", folder / "ref.fa.gz", "-Ou", "-o", pileup]
    bams = sorted(folder.glob("bams/*.bam"))
    pysam.bcftools.mpileup(*map(str, options + bams), catch_stdout=False)
    pysam.bcftools.call("-cv", "-o", str(calls), str(pileup), catch_stdout=False)
    pairs = [r for r in pysam.VariantFile(calls) if len(r.alts) == 1]
    found = {row[:2]: row[2] for row in site_freq(calls).select("pos", "alt", "frequency").rows()}
    assert len(pairs) > 30
    expected = [record.info["AF1"] for record in pairs]
    assert [found[r.pos, r.alts[0]] for r in pairs] == pytest.approx(expected, abs=1e-4)


def test_the_written_table_keeps_names_as_text(tmp_path):
    path = write(tmp_path, vcf_text("C GT 0/1 0/0 0/0 1/1"))
    groups = {"s1": "=1+1", "s2": "=1+1", "s3": "=1+1", "s4": 'a,"b"'}
    site_freq(path, groups=groups, output=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "chrom,pos,id,ref,alt,group,samples,frequency,standard_error,inbreeding,hwe_p,source",
        "1,1,.,A,C,'=1+1,3,0.166667,0.152145,-0.2,0.653629,GT",
        '1,1,.,A,C,"a,""b""",1,1.0,0.0,,,GT',
    ]


@pytest.mark.parametrize(
    "text",
    [
        "a\tYRI\nb\tCEU\nz\tGBR\n",
        "a YRI\r\n\r\nb   CEU\r\na YRI\r\n",
        "Our cohort\n\nPopulation;Sex;Sample ID\nYRI;f;a\nCEU;m;b\n;m;c\n",
        "sample\tpop\tsuper_pop\tgender\t\t\na\tYRI\tAFR\tmale\nb\tCEU\tEUR\tmale\n",
        "accession,origin\na,YRI\nb,CEU\n",
        "YRI,a\nCEU,b\n",
        "A,,YRI\nB,,CEU\na,,yri\n",
        "a a YRI\nb b CEU\n",
    ],
)
def test_groups_are_read_as_people_write_them(tmp_path, text):
    (tmp_path / "groups").write_text(text)
    expected = {"a": "YRI", "b": "CEU", "c": "ungrouped"}
    with pytest.warns(AllelicWarning, match="no group to 'c',"):
        assert read_groups(tmp_path / "groups", ["a", "b", "c"]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tYRI\na\tCEU\n", "line 2: a is in both YRI and CEU"),
        ("x\tYRI\n", "no group to any sample, such as a, b"),
        ("a\nb\n", "no group to any sample"),
    ],
)
def test_unusable_groups_are_refused(tmp_path, text, message):
    (tmp_path / "groups").write_text(text)
    with pytest.raises(AllelicError, match=message):
        read_groups(tmp_path / "groups", ["a", "b"])


def test_mistyped_samples_are_named_with_what_was_typed(tmp_path, capsys):
    path = write(tmp_path, vcf_text("C GT 0/1 0/0 1/1"))
    (groups := tmp_path / "groups").write_text("s1 north\ns_2 south\nS3 south\n")
    assert main(["freq", str(path), "--groups", str(groups)]) == 0
    assert "no group to 's2', which count as ungrouped; it names 's_2'," in capsys.readouterr().err
    with pytest.warns(AllelicWarning, match="`groups` gives no group to 's2', 's3'.* 's_2'"):
        site_freq(path, groups={"S1": "north", "s_2": "south", "s3": None})


def test_a_table_of_more_samples_than_the_file_has_is_no_slip(recwarn):
    assert read_groups({"a": "north", "b": "south"}, ["b"]) == {"b": "south"}
    assert not recwarn


def raw_bcf(folder, *records):
    """A BCF's header text and its records, inflated."""
    data = gzip.decompress(write(folder, vcf_text(*records), "b").read_bytes())
    end = 9 + int.from_bytes(data[5:9], "little")
    return data[9:end], data[end:]


def test_htsjdk_pads_a_haploid_with_missing_values(tmp_path):
    record = "C GT:PL 0/0:0,3,30 0/0:0,3,30 1:30,0 0/1:20,0,20"
    header, records = raw_bcf(tmp_path, record)
    assert records.count(b"\x81") == 2  # BCF 2.2 ends a short vector so
    path = tmp_path / "htsjdk.bcf"
    path.write_bytes(
        b"BCF\2\1" + struct.pack("<I", len(header)) + header + records.replace(b"\x81", b"\x80")
    )
    assert site_freq(path).select(pl.col("frequency").round(3), "source").row(0) == (0.399, "PL")


def test_a_bcf_header_may_give_idx_anywhere_and_in_any_order(tmp_path):
    header, records = raw_bcf(tmp_path, "C GT:DP:PL 0/1:5:90,0,90 1/1:5:900,90,0")
    first, *lines, last = header.rstrip(b"\n\0").split(b"\n")
    lines = [re.sub(rb"<(ID=\w+)(.*)(,IDX=\d+)>", rb"<\1\3\2>", line) for line in lines[::-1]]
    header = b"\n".join([first, *lines, last, b"\0"])
    (path := tmp_path / "idx.bcf").write_bytes(
        b"BCF\2\2" + struct.pack("<I", len(header)) + header + records
    )
    assert site_freq(path).select("chrom", "samples", "source").row(0) == ("1", 2, "PL")


def test_reference_blocks_have_no_rows(tmp_path):
    text = vcf_text(
        "<NON_REF> GT:PL 0/0:0,9,90", "<*> GT 0/0", ". GT 0/0", "C,<*> GT 0/1", ". GT 0/0"
    )
    text = text.replace("3\t.\tA\t.\t.\t.\t.", "3\t.\tA\t.\t.\t.\tEND=90")
    for kind in "vb":
        assert site_freq(write(tmp_path, text, kind)).select("pos", "alt").rows() == [
            (4, "C"),
            (5, "."),
        ]


def test_merged_gvcfs_give_the_frequencies_of_joint_likelihoods(tmp_path):
    rng, paths = np.random.default_rng(4), []
    joint = simulated(rng, [0.7, 0.3], np.full(60, 2), depth=3)[0]
    header = vcf_text("C GT 0").rpartition("s1")[0]
    for number, phred in enumerate(joint.split()[2:]):
        _, het, hom = phred.split(",")
        record = f"1\t.\tA\t<NON_REF>\t.\t.\tEND=9\tGT:PL\t0/0:{phred}"
        if not phred.startswith("0,"):
            record = f"5\t.\tA\tC,<NON_REF>\t.\t.\t.\tGT:PL\t0/1:{phred},{het},{hom},999"
        (text := tmp_path / f"{number}.vcf").write_text(f"{header}n{number}\n1\t{record}\n")
        paths.append(pysam.tabix_index(str(text), preset="vcf"))
    (fasta := tmp_path / "ref.fa").write_text(">1\n" + "A" * 9 + "\n")
    merged = tmp_path / "merged.vcf"
    pysam.bcftools.merge("--gvcf", str(fasta), "-o", str(merged), *paths, catch_stdout=False)
    found, expected = site_freq(merged), site_freq(write(tmp_path, vcf_text(joint)))
    assert_frame_equal(found.drop("pos"), expected.drop("pos"), abs_tol=1e-6)


def test_another_layout_of_htslibs_records_is_refused(monkeypatch):
    shifted = np.dtype([("new", "i8"), *htslib_variants.RECORD.descr])
    monkeypatch.setattr(htslib_variants, "RECORD", shifted)
    with pytest.raises(AllelicError, match="not as expected"):
        htslib_variants._check_layout.__wrapped__()


@pytest.mark.parametrize("kind", ["v", "b"])
def test_local_likelihoods_read_as_the_pl_that_they_stand_for(tmp_path, kind):
    local = "0/1:1:9,0,30 0/3:3:9,0,30 2/3:2,3:20,8,12,7,0,15 2:2:6,0 0/0:.:0 0/0:2:0,3,25"
    whole = (
        "0/1:9,0,30,.,.,.,.,.,.,. 0/3:9,.,.,.,.,.,0,.,.,30 2/3:20,.,.,8,.,12,7,.,0,15 2:6,.,0,. "
        "0/0:. 0/0:0,.,.,3,.,25,.,.,.,."
    )
    declared = "".join(
        f'##FORMAT=<ID={name},Number=.,Type=Integer,Description="">\n' for name in ("LAA", "LPL")
    )
    found, expected = (
        site_freq(write(tmp_path, vcf_text(record).replace("#CHROM", f"{declared}#CHROM"), kind))
        for record in (f"C,G,T GT:LAA:LPL {local}", f"C,G,T GT:PL {whole}")
    )
    assert set(found["source"]) == {"LPL+GT"}
    assert_frame_equal(found.drop("source"), expected.drop("source"))
