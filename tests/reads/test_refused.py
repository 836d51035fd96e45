"""Bad input ends in one line that names the cause, and the earlier output stays as it was."""

import gzip
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import allelic
from allelic import AllelicError
from allelic.cli import main
from allelic.reads.alignments import open_alignments
from allelic.reads.batch import load_batch
from allelic.reads.bgzf import EOF_BLOCK
from tests.reads.files import (
    first_record_at,
    header_of,
    in_blocks,
    inflated,
    random_bases,
    sam_text,
    write_fasta,
    write_reads,
)


@pytest.fixture
def refusal(command, clean, tmp_path, capfd):
    (folder := tmp_path / "out").mkdir()
    (earlier := folder / "result").write_text("earlier")

    def message(reads=clean.bam, *words, fasta=clean.fasta, output=earlier):
        if isinstance(content := reads, bytes):
            (reads := tmp_path / "bad").write_bytes(content)
        capfd.readouterr()
        assert main([command, *map(str, [reads, "-f", fasta, "-o", output, *words])]) == 1
        assert {path.name: path.read_text() for path in folder.iterdir()} == {"result": "earlier"}
        [line] = [line for line in capfd.readouterr().err.splitlines() if "compiling" not in line]
        return line

    return message


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_truncated_files(refusal, clean, tmp_path):
    bam, sam = clean.bam.read_bytes(), sam_text(clean.header, clean.records).encode()
    cram = write_reads(tmp_path / "r.cram", clean.header, clean.records, reference=clean.fasta)
    whole_lines = in_blocks(sam[: sam.rindex(b"\n", 0, -1) + 1]).removesuffix(EOF_BLOCK)
    cuts = [bam[:-28], bam[:-100], bam[:50], cram.read_bytes()[:-38], cram.read_bytes()[:-300]]
    for content in [*cuts, whole_lines, gzip.compress(sam)[:-200]]:
        message = refusal(content)
        assert "bad" in message
        assert "truncated" in message
    assert "at record 60" in refusal(sam[:-50])


def test_files_of_another_kind(refusal, clean):
    for content in (b"", b"hello\n", b"@read\nACGT\n+\nIIII\n", clean.fasta.read_bytes()):
        assert "bad" in refusal(content)
    assert "no header" in refusal(sam_text("", clean.records).encode())
    assert "missing.bam: No such file" in refusal("missing.bam")
    assert "as FASTA" in refusal(fasta=clean.bam)


def test_a_bad_checksum(refusal, clean):
    raw = inflated(clean.bam)
    head = in_blocks(raw[:5000]).removesuffix(EOF_BLOCK)
    tail = bytearray(in_blocks(raw[5000:]))
    tail[-len(EOF_BLOCK) - 8] ^= 1
    assert f"bad compressed block at byte {len(head):,}" in refusal(head + tail)


@pytest.mark.parametrize(
    ("offset", "size", "value"),
    [
        pytest.param(0, 4, 31, id="block_size short"),
        pytest.param(0, 4, 1 << 20, id="block_size past the file"),
        pytest.param(0, 4, -1, id="block_size negative"),
        pytest.param(4, 4, 2, id="refID"),
        pytest.param(8, 4, -2, id="pos"),
        pytest.param(12, 1, 0, id="l_read_name"),
        pytest.param(16, 2, 30_000, id="n_cigar_op"),
        pytest.param(20, 4, 99, id="l_seq against the CIGAR"),
        pytest.param(20, 4, 1 << 30, id="l_seq past the record"),
        pytest.param(20, 4, -1, id="l_seq negative"),
        pytest.param(46, 1, 0x4F, id="CIGAR operation"),
    ],
)
def test_fields_that_do_not_add_up(refusal, clean, offset, size, value):
    raw = bytearray(inflated(clean.bam))
    at = first_record_at(raw) + offset
    raw[at : at + size] = value.to_bytes(size, "little", signed=True)
    assert "bad is corrupt: the lengths of a record" in refusal(in_blocks(bytes(raw)))


@pytest.mark.parametrize("suffix", [".bam", ".cram"])
def test_unsorted_reads_whatever_the_header_claims(refusal, clean, tmp_path, suffix):
    records = clean.records
    by_name = sorted(records, key=lambda fields: fields["name"])
    for order in (by_name, records[40:] + records[:40], [*records[:-2], *records[:-3:-1]]):
        path = tmp_path / f"r{suffix}"
        write_reads(path, clean.header, order, index=False, reference=clean.fasta)
        assert "samtools sort" in refusal(path)


@pytest.mark.parametrize(("suffix", "index"), [(".bam", ".bai"), (".cram", ".crai")])
def test_the_index_of_another_file(refusal, clean, tmp_path, suffix, index):
    versions = [clean.records, clean.records[:40], clean.records[1:], []]
    paths = [
        write_reads(tmp_path / f"{number}{suffix}", clean.header, records, reference=clean.fasta)
        for number, records in enumerate(versions)
    ]
    for reads, other in [(0, 1), (1, 0), (0, 2), (2, 0), (0, 3), (3, 0)]:
        mixed = shutil.copy(paths[reads], tmp_path / f"mixed{suffix}")
        shutil.copy(f"{paths[other]}{index}", f"{mixed}{index}")
        assert f"samtools index {mixed}" in refusal(mixed)


def test_a_damaged_index(refusal, clean, tmp_path):
    reads, index = shutil.copy(clean.bam, tmp_path / "r.bam"), f"{clean.bam}.bai"
    sound = Path(index).read_bytes()
    for damaged in (
        b"",
        sound[:-30],
        sound[:8] + b"\xff" * 4 + sound[12:],
        sound[:16] + b"\xff" * 4 + sound[20:],
    ):
        (tmp_path / "r.bam.bai").write_bytes(damaged)
        assert "samtools index" in refusal(reads)


def test_the_wrong_reference(refusal, clean, tmp_path):
    def against(name, **contigs):
        return refusal(fasta=write_fasta(tmp_path / name, contigs))

    one, two = clean.contigs.values()
    renamed = against("a.fa", chrone=one, chrtwo=two)
    assert all(
        words in renamed for words in ("to one, two", "has chrone, chrtwo", "differ by 'chr'")
    )
    assert "2,000 bases in" in (longer := against("b.fa", one=one, two=two + "A"))
    assert "2,001 in" in longer
    assert "is aligned to two" in against("c.fa", one=one)
    assert "disagree with the reference" in against("d.fa", one=one[::-1], two=two[::-1])


def test_a_cram_against_other_bases(refusal, clean, tmp_path):
    cram = write_reads(tmp_path / "r.cram", clean.header, clean.records, reference=clean.fasta)
    other = {name: random_bases(len(bases), 9) for name, bases in clean.contigs.items()}
    assert "-f" in refusal(cram, fasta=write_fasta(tmp_path / "other.fa", other))


@pytest.mark.parametrize("regions", [[], ["-r", "one"], ["-r", "three"]])
def test_a_cram_never_fetches_a_missing_reference(command, clean, tmp_path, regions):
    contigs = clean.contigs | {"three": clean.contigs["two"]}
    records = clean.records + [fields | {"contig": "three"} for fields in clean.records[40:]]
    full = write_fasta(tmp_path / "full.fa", contigs)
    form = ["-O", "cram,multi_seq_per_slice=1"]
    cram = write_reads(
        tmp_path / "r.cram", header_of(contigs), records, reference=full, options=form
    )
    full.unlink()
    del contigs["two"]
    words = [command, cram, "-f", write_fasta(tmp_path / "part.fa", contigs), *regions]
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        search = {"REF_PATH": f"http://127.0.0.1:{server.getsockname()[1]}/%s", "no_proxy": "*"}
        program = [sys.executable, "-m", "allelic", *words]
        done = subprocess.run(program, env=os.environ | search, capture_output=True, timeout=90)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert b"-f" in done.stderr if done.returncode else regions


def test_every_read_filtered_out(refusal, clean):
    assert "60 MAPQ below --min-MQ" in refusal(clean.bam, "-q", 61)


def test_outputs_that_cannot_be_written(refusal, clean, tmp_path):
    before = clean.bam.read_bytes()
    (link := tmp_path / "link").symlink_to(clean.bam)
    (listed := tmp_path / "list").write_text(f"{clean.bam}\n")
    for output in (clean.bam, link, f"{clean.bam}.bai", clean.fasta):
        assert f"{output} is also an input" in refusal(output=output)
    assert "is also an input" in refusal("--threads=1", "-b", listed, output=listed)
    assert "cannot write" in refusal(output=tmp_path / "no" / "folder")
    assert "is a folder" in refusal(output=tmp_path)
    assert clean.bam.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"chrone\t1\t5\n", "line 1 of"),
        (b"one\t1\t5\none\t9\t7\n", "ends before it starts"),
        (b"two\t2000\t2100\n", "starts outside two"),
        (b"one\t1\tend\n", "'end' is not a number"),
        (b"one\t1.500\t2.000\n", "thousands or decimals"),
        (b"one\t\t500\n", "is empty"),
        (b"chrom\tstart\tend\n", "holds no regions"),
        (gzip.compress(b"one\t1\t5\n" * 99, mtime=0)[:-9], "truncated"),
    ],
)
def test_bad_regions(refusal, clean, tmp_path, content, words):
    (bed := tmp_path / "t.bed").write_bytes(content)
    assert words in refusal(clean.bam, "-R", bed)


def test_a_file_given_twice(refusal, clean):
    assert "given 2 times" in refusal(clean.bam, clean.bam)


def test_too_many_files_samples_or_alleles(clean, tmp_path):
    with pytest.raises(AllelicError, match="20,001 files is past the limit of 20,000"):
        allelic.count(map(str, range(20_001)), reference=clean.fasta)
    groups = (f"@RG\tID:{number}\tSM:{number}" for number in range(20_001))
    reads = write_reads(tmp_path / "r.bam", header_of(clean.contigs, *groups), [])
    with pytest.raises(AllelicError, match="20,001 samples is past the limit of 20,000"):
        allelic.count(reads, reference=clean.fasta)
    alts = ",".join("A" * length for length in range(2, 202))
    (sites := tmp_path / "s.vcf").write_text(f"one\t5\t.\tA\t{alts}\n")
    with pytest.raises(AllelicError, match="one:5 is past the limit of 200 alleles"):
        allelic.count(clean.bam, reference=clean.fasta, sites=sites)


@pytest.mark.parametrize("suffix", [".bam", ".cram"])
def test_a_file_that_is_cut_after_it_was_opened(clean, tmp_path, suffix):
    path = write_reads(tmp_path / f"r{suffix}", clean.header, clean.records, reference=clean.fasta)
    alignments = open_alignments([str(path)], str(clean.fasta), tmp_path, least_mapq=0, whole=True)
    os.truncate(path, int(alignments.sources[0].file.checkpoints.offsets[0]) >> 16)
    with pytest.raises(AllelicError, match="changed while it was being read"):
        load_batch(alignments, np.array([[0, 45_000]]))


def test_a_region_that_ends_just_before_it_starts(refusal, clean):
    assert "ends before it starts" in refusal(clean.bam, "-r", "two,one:501-500")
