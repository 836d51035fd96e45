"""Files that differ in form alone give the result of the clean one."""

import gzip
import os
import re
import shutil
import threading
from itertools import islice

import pysam
import pysam.bcftools
import pytest
import xlsxwriter

from allelic.reads.bgzf import EOF_BLOCK
from tests.reads.files import (
    OTHER_BASE,
    first_record_at,
    header_of,
    in_blocks,
    inflated,
    places,
    random_bases,
    reads_with_snv,
    record,
    rows,
    sam_text,
    write_fasta,
    write_reads,
)


@pytest.fixture
def same(command, clean, tmp_path):
    expected = rows(command, tmp_path, clean.bam, "-f", clean.fasta)

    def check(reads=clean.bam, fasta=clean.fasta):
        assert rows(command, tmp_path, reads, "-f", fasta) == expected

    return check


def test_the_clean_file_has_the_right_values(clean, tmp_path):
    counts = rows("count", tmp_path, clean.bam, "-f", clean.fasta)
    calls = rows("call", tmp_path, clean.bam, "-f", clean.fasta)
    for (contig, at), count, call in zip(clean.snvs, counts, calls, strict=True):
        ref = clean.contigs[contig][at - 1]
        assert count == [contig, str(at), ref, "10", OTHER_BASE[ref], "10", "20"]
        assert call[:5] == [contig, str(at), ".", ref, OTHER_BASE[ref]]
        sample = dict(zip(call[8].split(":"), call[9].split(":"), strict=True))
        assert (sample["GT"], sample["AD"]) == ("0/1", "10,10")


def _spelled_out(fields, under):
    kinds = "".join("=X"[a != b] for a, b in zip(fields["bases"], under, strict=True))
    return {"cigar": re.sub("=+|X+", lambda run: f"{len(run[0])}{run[0][0]}", kinds)}


def _equals_signs(fields, under):
    return {
        "bases": "".join(a if a != b else "=" for a, b in zip(fields["bases"], under, strict=True))
    }


REWRITES = {
    "= and X": _spelled_out,
    "= in the sequence": _equals_signs,
    "padding": lambda *_: {"cigar": "40M2P60M"},
    "empty operations": lambda *_: {"cigar": "0H0S30M0I0D70M"},
    "70,000 operations": lambda *_: {"cigar": "40M" + "1P" * 70_000 + "60M"},
    "every kind of tag": lambda *_: {"tags": "XA:A:a\tXB:B:s,1,-2\tXF:f:0.5\tXH:H:1A\tRG:Z:lane"},
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_records_written_another_way(same, clean, tmp_path, rewrite):
    records = [
        r | REWRITES[rewrite](r, clean.contigs[r["contig"]][r["position"] - 1 :][:100])
        for r in clean.records
    ]
    same(write_reads(tmp_path / "r.bam", clean.header, records))


def test_a_long_cigar_in_a_signed_array_as_htsjdk_writes_it(same, clean, tmp_path):
    records = [r | {"cigar": "100S100N", "tags": "XG:B:i,1600"} for r in clean.records]
    raw = inflated(write_reads(tmp_path / "source.bam", clean.header, records))
    (reads := tmp_path / "r.bam").write_bytes(in_blocks(raw.replace(b"XGBi", b"CGBi")))
    same(reads)


@pytest.mark.parametrize("name", ["*", "read"])
def test_pairs_whose_names_say_nothing(command, clean, tmp_path, name):
    def written(path, rename):
        records = [
            r | {"flag": 83 if r["flag"] else 99, "mate_contig": "=", "mate_position": 1} | rename
            for r in clean.records
        ]
        return rows(command, tmp_path, write_reads(path, clean.header, records), "-f", clean.fasta)

    expected = written(tmp_path / "named.bam", {})
    assert len(expected) == 3
    assert written(tmp_path / "r.bam", {"name": name}) == expected


def test_real_reads_with_equals_and_x_give_the_same_records(data, tmp_path):
    folder = data / "reads" / "hiseq-chr20"
    fasta = pysam.FastaFile(str(folder / "ref.fa.gz"))
    with (
        pysam.AlignmentFile(folder / "reads.bam") as reads,
        pysam.AlignmentFile(tmp_path / "reads.bam", "wb0", template=reads) as rewritten,
    ):
        for read in reads:
            if read.cigartuples and not read.is_unmapped:
                under = fasta.fetch(read.reference_name, read.reference_start, read.reference_end)
                pairs = read.get_aligned_pairs(matches_only=True)
                bases, start = read.query_sequence, read.reference_start
                marks = iter(["=X"[bases[at] != under[on - start]] for at, on in pairs])
                steps = "".join(
                    "".join(islice(marks, size)) if kind == 0 else "MIDNSHP"[kind] * size
                    for kind, size in read.cigartuples
                )
                read.cigarstring = re.sub(r"(.)\1*", lambda run: f"{len(run[0])}{run[1]}", steps)
            rewritten.write(read)
    words = "-f", folder / "ref.fa.gz"
    expected = rows("call", tmp_path, folder / "reads.bam", *words)
    assert rows("call", tmp_path, tmp_path / "reads.bam", *words) == expected


def test_a_cram_with_many_slices_in_a_container(same, clean, tmp_path):
    records = [r | {"name": f"{r['name']}.{n}"} for r in clean.records[40:] for n in range(20)]
    records = clean.records + [r | {"position": 1500, "flag": 1024} for r in records]
    form = ["-O", "cram,seqs_per_slice=2,slices_per_container=250,multi_seq_per_slice=0"]
    path = tmp_path / "r.cram"
    same(write_reads(path, clean.header, records, reference=clean.fasta, options=form))


def test_hard_clips(clean, tmp_path, command):
    records = [fields | {"cigar": "5H100M3H"} for fields in clean.records]
    reads = write_reads(tmp_path / "r.bam", clean.header, records)
    assert places(rows(command, tmp_path, reads, "-f", clean.fasta)) == list(clean.snvs)


def test_records_with_nothing_to_say(same, clean, tmp_path):
    idle = [
        record("clipped", "one", 5, "ACGT", cigar="4S"),
        record("inserted", "one", 5, "ACGT", cigar="4I"),
        record("deleted", "one", 5, "*", cigar="600D", qualities="*"),
        record("secondary", "one", 5, "*", cigar="600M", qualities="*", flag=256),
        record("bare", "one", 5, "*", cigar="600M", qualities="*"),
    ]
    unplaced = record("unplaced", "*", -1, "ACGT", cigar="*", flag=4)
    same(write_reads(tmp_path / "r.bam", clean.header, [*idle, *clean.records, unplaced]))


def _forms(clean, folder):
    sam = sam_text(clean.header, clean.records).encode()
    cram = write_reads(folder / "r.cram", clean.header, clean.records, reference=clean.fasta)
    return {
        "bam": clean.bam.read_bytes(),
        "cram": cram.read_bytes(),
        "sam": sam,
        "sam from Windows": sam.replace(b"\n", b"\r\n"),
        "gzipped sam": gzip.compress(sam),
        "bgzipped sam": in_blocks(sam),
        "uncompressed bam": inflated(clean.bam),
        "tiny blocks": in_blocks(inflated(clean.bam), 37),
        "empty blocks": in_blocks(inflated(clean.bam)[:999]) + in_blocks(inflated(clean.bam)[999:]),
    }


def test_formats_are_told_by_content_in_files_and_pipes(same, clean, tmp_path):
    file, pipe = tmp_path / "reads.txt", tmp_path / "pipe"
    os.mkfifo(pipe)
    for content in _forms(clean, tmp_path).values():
        file.write_bytes(content)
        same(file)
        threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
        same(pipe)


@pytest.mark.parametrize("index", [["-b"], ["-c"], ["-c", "-m", "10"]])
def test_indexes_of_records_that_cross_blocks(same, clean, tmp_path, index):
    (reads := tmp_path / "r.bam").write_bytes(in_blocks(inflated(clean.bam), 101))
    pysam.index(*index, str(reads))
    same(reads)


def test_an_index_that_ends_after_the_last_block(same, clean, tmp_path):
    reads, size = shutil.copy(clean.bam, tmp_path / "r.bam"), clean.bam.stat().st_size
    end, later = ((at << 16).to_bytes(8, "little") for at in (size - len(EOF_BLOCK), size))
    index = clean.bam.with_suffix(".bam.bai").read_bytes()
    (tmp_path / "r.bai").write_bytes(index.replace(end, later))
    same(reads)


def test_a_header_in_another_encoding(same, clean, tmp_path):
    header = clean.header + "@PG\tID:x\tCL:C:\\Jos\udce9\n@RG\tID:caf\udce9\tSM:someone\n"
    same(write_reads(tmp_path / "r.bam", header, clean.records))


def test_a_header_with_contigs_only_in_its_binary_part(same, clean, tmp_path):
    raw = inflated(clean.bam)
    text_end = 8 + int.from_bytes(raw[4:8], "little")
    assert text_end < first_record_at(raw)
    (reads := tmp_path / "r.bam").write_bytes(in_blocks(b"BAM\1\0\0\0\0" + raw[text_end:]))
    same(reads)


FASTAS = {
    "lower case": bytes.lower,
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "bgzipped": in_blocks,
    "gzipped": gzip.compress,
    "descriptions": lambda text: text.replace(b">one", b">one of two"),
    "another order": lambda text: b">extra\nACGT\n>" + b">".join(text.split(b">")[:0:-1]),
}


@pytest.mark.parametrize("form", FASTAS)
def test_unindexed_references_are_read_and_left_alone(same, clean, tmp_path, form):
    cram = write_reads(tmp_path / "r.cram", clean.header, clean.records, reference=clean.fasta)
    (folder := tmp_path / "genome").mkdir()
    (fasta := folder / "ref").write_bytes(FASTAS[form](clean.fasta.read_bytes()))
    folder.chmod(0o555)
    same(fasta=fasta)
    same(cram, fasta)
    assert list(folder.iterdir()) == [fasta]


@pytest.mark.parametrize("suffix", [".bam", ".cram"])
def test_header_contigs_that_no_read_uses(same, clean, tmp_path, suffix):
    one, two = clean.contigs.values()
    contigs = {"before": "ACGT", "one": one, "between": "ACGT", "two": two, "after": "ACGT"}
    full = write_fasta(tmp_path / "full.fa", contigs)
    same(write_reads(tmp_path / f"r{suffix}", header_of(contigs), clean.records, reference=full))


def test_files_with_contigs_in_different_orders(command, clean, tmp_path):
    backwards = header_of(dict(reversed(clean.contigs.items())), "@RG\tID:lane\tSM:someone")
    second = sorted(clean.records[30:], key=lambda fields: fields["contig"], reverse=True)
    parts = [
        write_reads(tmp_path / "a.bam", clean.header, clean.records[:30]),
        write_reads(tmp_path / "b.bam", backwards, second),
    ]
    expected = rows(command, tmp_path, clean.bam, "-f", clean.fasta)
    assert rows(command, tmp_path, *parts, "-f", clean.fasta) == expected


@pytest.fixture(scope="module")
def scaffolds(tmp_path_factory):
    folder, bases = tmp_path_factory.mktemp("scaffolds"), random_bases(300)
    contigs = {f"s{number}": bases for number in range(100_000)}
    used = ["s0", "s1", "s2", "s777", "s65536", "s65537", "s99999"]
    records = [fields for name in used for fields in reads_with_snv(name, bases, 150)]
    records.append(record("unplaced", "*", -1, "ACGT", cigar="*", flag=4))
    fasta = write_fasta(folder / "ref.fa", contigs)
    for name in ("r.bam", "r.cram"):
        write_reads(folder / name, header_of(contigs), records, reference=fasta)
    return folder, [(name, 150) for name in used]


@pytest.mark.parametrize("name", ["r.bam", "r.cram"])
def test_a_hundred_thousand_contigs(command, scaffolds, tmp_path, name, capsys):
    folder, expected = scaffolds
    assert places(rows(command, tmp_path, folder / name, "-f", folder / "ref.fa")) == expected
    assert "140 used; dropped: 1 unmapped" in capsys.readouterr().err


@pytest.mark.parametrize("per_slice", [7, 10_000])
@pytest.mark.parametrize("mixed_slices", [0, 1])
def test_every_region_of_a_cram_with_many_contigs(command, tmp_path, per_slice, mixed_slices):
    contigs = {f"s{number}": random_bases(300, number) for number in range(8)}
    records = [r for name, bases in contigs.items() for r in reads_with_snv(name, bases, 150)]
    fasta = write_fasta(tmp_path / "ref.fa", contigs)
    form = ["-O", f"cram,seqs_per_slice={per_slice},multi_seq_per_slice={mixed_slices}"]
    cram = write_reads(
        tmp_path / "r.cram", header_of(contigs), records, reference=fasta, options=form
    )
    for chosen in (["s3"], ["s1", "s2", "s6"], ["s0", "s7"]):
        found = rows(command, tmp_path, cram, "-f", fasta, "-r", ",".join(chosen))
        assert places(found) == [(name, 150) for name in chosen]


def test_a_contig_too_long_for_bai_and_tbi(tmp_path):
    from allelic.cli import main

    origin, bases = (1 << 29) + 1000, random_bases(4000)
    length, fasta = origin + len(bases), tmp_path / "ref.fa"
    with fasta.open("wb") as file:  # sparse, apart from the stretch under the reads
        file.write(b">long\n")
        file.seek(6 + origin - 100_000)
        file.write(b"N" * 100_000 + bases.encode() + b"\n")
    (tmp_path / "ref.fa.fai").write_text(f"long\t{length}\t6\t{length}\t{length + 1}\n")
    records = reads_with_snv("long", bases, origin + 2000, origin=origin)
    reads = write_reads(tmp_path / "r.bam", f"@SQ\tSN:long\tLN:{length}\n", records, index="csi")
    assert places(rows("count", tmp_path, reads, "-f", fasta)) == [("long", origin + 2000)]
    for name in ("calls.vcf.gz", "calls.bcf"):
        assert main(["call", str(reads), "-f", str(fasta), "-o", str(tmp_path / name)]) == 0
        with pysam.VariantFile(tmp_path / name, index_filename=f"{tmp_path / name}.csi") as calls:
            assert [call.pos for call in calls.fetch("long", origin, length)] == [origin + 2000]


BEDS = {
    "track lines": b'browser hide\ntrack name="a, b"\n#c\none\t499\t500\ntwo\t600\t800\tx\t0\t+\n',
    "overlaps in any order": b"two\t699\t2000\none\t0\t500\ntwo\t0\t700\none\t500\t39999\n",
    "Windows": b"\xef\xbb\xbfone\t499\t500\r\n\r\ntwo\t699\t700\r\n",
    "UTF-16": "one\t499\t500\r\ntwo\t699\t700\r\n".encode("utf-16"),
    "gzipped": gzip.compress(b"one\t499\t500\ntwo\t699\t700"),
    "a title and commas": b'Table 1 of 2,,\nchrom,start,end\n"one",499,"1,500"\n,,\ntwo,699,700\n',
    "semicolons": b"one;499;500\ntwo;699;700\n",
    "spaces and thousands": b"one 499 1,500\ntwo  0  1,000\n",
    "spaces after cells": b"one , 499 , 1500\ntwo\t699\t1 700\n",
    "named columns": b"Gene\tEnd\tStart\tChr\nmy gene\t500\t499\tone\nx\t700\t699\ttwo\n",
    "spaces and tabs": b"one\t499 500\ntwo 699\t700\n",
    "from R": b"one\t4e+02\t1e+03\ntwo\t699.0\t700.0\n",
    "regions": b"one:500-1,500\ntwo\n",
}


@pytest.mark.parametrize("form", BEDS)
def test_bed_files_as_people_save_them(command, clean, tmp_path, form):
    (bed := tmp_path / "targets.bed").write_bytes(BEDS[form])
    found = rows(command, tmp_path, clean.bam, "-f", clean.fasta, "-R", bed)
    assert places(found) == [("one", 500), ("two", 700)]


def test_regions_in_a_workbook(clean, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "targets.xlsx") as book:
        book.add_worksheet().write_row(0, 0, ["two", 699, 700])
    found = rows("count", tmp_path, clean.bam, "-f", clean.fasta, "-R", book.filename)
    assert places(found) == [("two", 700)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, []) for name in ("t.bed", "t.BED.gz", "t.narrowPeak")),
        *((name, [("one", 500)]) for name in ("t.tsv", "targets", "t.regions")),
    ],
)
def test_only_bed_counts_from_zero(clean, tmp_path, name, expected):
    (tmp_path / name).write_text("one\t500\t501\n")
    found = rows("count", tmp_path, clean.bam, "-f", clean.fasta, "-R", tmp_path / name)
    assert places(found) == expected


@pytest.mark.parametrize("name", ["clinvar.vcf", "sites", "sites.bcf", "pipe"])
def test_a_vcf_as_regions_gives_its_positions_whatever_its_ids(command, clean, tmp_path, name):
    contigs = "".join(f"##contig=<ID={contig}>\n" for contig in clean.contigs)
    text = f"##fileformat=VCFv4.2\n{contigs}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    text += "one\t500\t45000\tA\tC\t.\t.\t.\ntwo\t700\t12\tA\tC\t.\t.\t.\n"
    path = tmp_path / name
    if name == "pipe":
        os.mkfifo(path)
        threading.Thread(target=path.write_text, args=[text], daemon=True).start()
    else:
        path.write_text(text)
    if name.endswith(".bcf"):
        path.write_bytes(pysam.bcftools.view("-Ob", str(path)))
    found = rows(command, tmp_path, clean.bam, "-f", clean.fasta, "-R", path)
    assert places(found) == [("one", 500), ("two", 700)]


@pytest.mark.parametrize(
    ("region", "expected"),
    [("one:0.5k-39K", [500]), ("one:4e4", [40_000]), ("one:-500,{two}:700", [500, 700])],
)
def test_regions_as_samtools_takes_them(clean, tmp_path, region, expected):
    found = rows("count", tmp_path, clean.bam, "-f", clean.fasta, "-r", region)
    assert [position for _, position in places(found)] == expected


def test_regions_with_commas_and_contigs_with_colons(command, tmp_path):
    contigs = {"HLA-A*01:01": random_bases(2000), "HLA-A*01": random_bases(2000, 1)}
    records = [r for name, bases in contigs.items() for r in reads_with_snv(name, bases, 1500)]
    words = write_reads(tmp_path / "r.bam", header_of(contigs), records), "-f"
    words += write_fasta(tmp_path / "ref.fa", contigs), "-r"
    first, second = ((name, 1500) for name in contigs)
    assert places(rows(command, tmp_path, *words, "HLA-A*01:01")) == [first]
    assert places(rows(command, tmp_path, *words, "HLA-A*01:1,500")) == [second]
    both = "HLA-A*01:1,000-,HLA-A*01:01:1,400-1,600"
    assert places(rows(command, tmp_path, *words, both)) == [first, second]
