"""Whose reads are whose, and the account of them."""

import resource
import shutil

import numpy as np
import pysam
import pytest

from allelic.cli import main
from allelic.reads.alignments import open_alignments
from allelic.reads.batch import load_batch
from allelic.reads.spans import EVERYWHERE
from tests.reads.files import header_of, places, record, rows, run, write_reads


def depths(command, folder, *words):
    """Each sample's depth at the first site."""
    _, (header, *lines) = run(command, folder, *words)
    if command == "count":
        return {cells[7]: int(cells[6]) for cells in lines if cells[:2] == lines[0][:2]}
    at = lines[0][8].split(":").index("DP")
    return {n: int(c.split(":")[at]) for n, c in zip(header[9:], lines[0][9:], strict=True)}


def grouped(records, *groups):
    """Deal out pairs of reads, so that each group gets both alleles."""
    return [r | {"tags": f"RG:Z:{groups[n // 2 % len(groups)]}"} for n, r in enumerate(records)]


def test_files_without_groups_are_named_after_themselves(command, clean, tmp_path):
    bare = header_of(clean.contigs)
    first = write_reads(tmp_path / "first.bam", bare, clean.records)
    second = write_reads(tmp_path / "second.bam", bare, clean.records[8:])
    assert depths(command, tmp_path, first, second, "-f", clean.fasta) == {
        "first": 20,
        "second": 12,
    }


def test_a_file_is_split_by_sample(command, clean, tmp_path, capsys):
    groups = [f"@RG\tID:{group}\tSM:{group[0]}" for group in ("a1", "b1", "a2", "a11")]
    records = grouped(clean.records, "a1", "b1", "a2", "a11", "stray")
    for name in ("r.bam", "r.cram"):
        header = header_of(clean.contigs, *groups)
        reads = write_reads(tmp_path / name, header, records, reference=clean.fasta)
        assert depths(command, tmp_path, reads, "-f", clean.fasta) == {"a": 12, "b": 4}
        assert "48 used; dropped: 12 no known read group" in capsys.readouterr().err


def test_one_group_id_in_two_files(command, clean, tmp_path):
    files = [
        write_reads(
            tmp_path / f"{one}.bam",
            header_of(clean.contigs, f"@RG\tID:1\tSM:{one}", f"@RG\tID:2\tSM:{two}"),
            grouped(clean.records, "1", "2"),
        )
        for one, two in ("ab", "ca")
    ]
    assert depths(command, tmp_path, *files, "-f", clean.fasta) == {"a": 20, "b": 10, "c": 10}


def test_a_thousand_files_with_256_open_at_most(command, clean, tmp_path):
    reads = write_reads(tmp_path / "r.bam", header_of(clean.contigs), clean.records[:20])
    for number in range(1000):
        for suffix in ("", ".bai"):
            shutil.copy(f"{reads}{suffix}", tmp_path / f"s{number}.bam{suffix}")
    (listed := tmp_path / "list").write_text("".join(f"s{n}.bam\n" for n in range(1000)))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        found = depths(command, tmp_path, "-b", listed, "-f", clean.fasta)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert found == {f"s{number}": 20 for number in range(1000)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_file_lists_as_people_save_them(clean, tmp_path, encoding):
    shutil.copy(clean.bam, tmp_path / "José, run 2.bam")
    (listed := tmp_path / "list").write_text('# reads\r\n\r\n "José, run 2.bam" \r\n', encoding)
    assert places(rows("count", tmp_path, "-b", listed, "-f", clean.fasta)) == list(clean.snvs)


@pytest.mark.parametrize("name", ["r.bam", "r.cram"])
@pytest.mark.parametrize("index", [True, False])
def test_every_read_is_accounted_for_once(command, clean, tmp_path, capsys, name, index):
    kinds = [{"flag": flag} for flag in (4, 256, 256, 512, 1024, 2048, 1)]
    kinds += [{"mapq": 0}, {"mapq": 255}, {"cigar": "50S"}]
    extra = [record("x", "two", 1000, clean.contigs["two"][1000:1050], **kind) for kind in kinds]
    unplaced = [record("u", "*", -1, "ACGT", cigar="*", flag=4)] * 3
    records = clean.records + extra + unplaced
    reads = write_reads(tmp_path / name, clean.header, records, index=index, reference=clean.fasta)
    rows(command, tmp_path, reads, "-f", clean.fasta, "-q", 1)
    assert (
        "63 used; dropped: 4 unmapped, 2 secondary, 1 failed QC, 1 duplicate, 1 MAPQ below -q, "
        "1 no aligned bases\n"
    ) in capsys.readouterr().err


def test_a_file_with_no_reads_gives_no_rows(command, clean, tmp_path):
    for name in ("r.bam", "r.cram"):
        reads = write_reads(tmp_path / name, clean.header, [], reference=clean.fasta)
        assert rows(command, tmp_path, reads, "-f", clean.fasta) == []


@pytest.mark.parametrize("suffix", [".vcf", ".bcf"])
def test_users_text_stays_text_in_the_vcf_header(clean, tmp_path, suffix):
    odd = write_reads(
        tmp_path / 'a\tb\n##INFO=<ID=X>".bam', header_of(clean.contigs), clean.records
    )
    header = header_of(clean.contigs, "@RG\tID:1\tSM:Zoë <b>, =1;x", "@RG\tID:2\tSM:Jos\udce9")
    named = write_reads(tmp_path / "r.bam", header, grouped(clean.records, "1", "2"))
    output = tmp_path / f"calls{suffix}"
    assert main(["call", str(odd), str(named), "-f", str(clean.fasta), "-o", str(output)]) == 0
    with pysam.VariantFile(output) as calls:
        expected = ['a\\tb\\n##INFO=<ID=X>"', "Zoë <b>, =1;x", "Jos\\xe9"]
        assert list(calls.header.samples) == expected
        assert "X" not in calls.header.info
        assert [(call.chrom, call.pos) for call in calls] == list(clean.snvs)


@pytest.mark.parametrize("suffix", [".bam", ".cram"])
def test_profiles_reach_the_reads_of_a_file_that_was_read_without_them(clean, tmp_path, suffix):
    header = header_of(clean.contigs, "@RG\tID:a\tSM:s", "@RG\tID:b\tSM:s")
    records = [r | {"tags": f"RG:Z:{'ab'[n % 2]}"} for n, r in enumerate(clean.records)]
    path = write_reads(tmp_path / f"r{suffix}", header, records, reference=clean.fasta)
    plain = open_alignments([str(path)], str(clean.fasta), tmp_path, least_mapq=0, whole=True)
    assert load_batch(plain, EVERYWHERE).reads["profile"].tolist() == [0] * 60
    split = plain.with_profiles(np.array([3, 5]))
    assert load_batch(split, EVERYWHERE).reads["profile"].tolist() == [3, 5] * 30
