"""Our BAM and CRAM reading, against pysam's and against naive twins."""

import tempfile
from pathlib import Path

import numpy as np
import pysam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allelic import AllelicError
from allelic.files.panel import read_panel
from allelic.reads.alignments import open_alignments
from allelic.reads.batch import load_batch
from allelic.reads.plan import plan_shards
from allelic.reads.records import BASES
from allelic.reads.reference import Reference
from allelic.reads.sample import sample_batch
from allelic.reads.spans import CONTIG_SHIFT, EVERYWHERE, POSITION_MASK, merged
from tests.reads.files import (
    header_of,
    in_blocks,
    inflated,
    random_bases,
    record,
    write_fasta,
    write_reads,
)
from tests.reads.twin import described, usable_reads

CONTIGS = {"a": random_bases(70_000), "empty": "ACGT", "b": "nRacgt" + random_bases(300)}
PAGE = 4096
TAGS = ["XA:A:!", "XI:i:-70000", "XZ:Z:RGZ", "XH:H:AB", "XB:B:f,1,2", "XE:B:C", "XF:f:1"]


@st.composite
def records(draw):
    steps = draw(st.lists(st.tuples(st.integers(0, 40), st.sampled_from("MMMIDNSP=X")), max_size=6))
    steps = [(size * 900 if kind == "N" else size, kind) for size, kind in steps]
    length = sum(size for size, kind in steps if kind in "MIS=X")
    bases = draw(st.text(BASES + "ACGT" * 4, min_size=length, max_size=length))
    qualities = draw(st.just("") | st.text("!+5I~", min_size=length, max_size=length))
    contig = draw(st.sampled_from("aab"))
    return record(
        draw(st.text("abc:/0", min_size=1, max_size=20) | st.just("n" * 254)),
        contig,
        draw(st.integers(0, len(CONTIGS[contig]) + 5) | st.integers(16_300, 16_400)),
        bases or "*",
        cigar="".join(f"{size}{kind}" for size, kind in steps) or "*",
        qualities=qualities or "*",
        flag=draw(st.sampled_from([0, 16, 99, 147, 2048]) | st.integers(0, 4095)),
        mapq=draw(st.sampled_from([60, 255, 1, 0])),
        tags="\t".join([*draw(st.lists(st.sampled_from(TAGS), unique=True)), "RG:Z:x"]),
    )


@pytest.fixture(scope="module")
def fasta(tmp_path_factory):
    return write_fasta(tmp_path_factory.mktemp("genome") / "ref.fa", CONTIGS)


def opened(path, fasta):
    scratch = Path(tempfile.mkdtemp(dir=path.parent))
    return open_alignments([str(path)], str(fasta), scratch, least_mapq=1, whole=True)


@settings(max_examples=120)
@given(
    drawn=st.lists(records(), max_size=12),
    block=st.sampled_from([50, 1000, 60_000]),
    index=st.sampled_from([None, "-b", "-c"]),
    edges=st.lists(st.integers(0, 70_000) | st.integers(2 << 32, (2 << 32) + 400), unique=True),
    margin=st.sampled_from([0, 30, 5000]),
)
def test_a_batch_holds_what_pysam_reads(
    tmp_path_factory, fasta, drawn, block, index, edges, margin
):
    drawn.sort(key=lambda fields: (fields["contig"], fields["position"]))
    header = header_of(CONTIGS, "@RG\tID:y\tSM:y", "@RG\tID:x\tSM:x")
    path = write_reads(tmp_path_factory.mktemp("case") / "r.bam", header, drawn, index=False)
    path.write_bytes(in_blocks(inflated(path), block))
    if index:
        pysam.index(index, str(path))
    alignments, (total, expected) = opened(path, fasta), usable_reads(path, fasta)
    whole = load_batch(alignments, EVERYWHERE)
    assert described(whole) == expected
    assert whole.first_read.tolist() == [0, 0, len(expected)]
    assert (whole.fates[0], whole.fates.sum()) == (len(expected), total)

    spans = np.array(sorted(edges)[: len(edges) // 2 * 2], np.int64).reshape(-1, 2)
    if len(spans):
        assert described(load_batch(alignments, spans, margin=margin)) == [
            read
            for read in expected
            if any(read["span"][0] < b + margin and read["span"][1] > a - margin for a, b in spans)
        ]


@pytest.fixture(scope="module")
def forms(tmp_path_factory, fasta):
    """The same 3,000 reads as an indexed BAM, an unindexed one and a CRAM."""
    folder, starts = tmp_path_factory.mktemp("forms"), range(0, 69_000, 23)
    reads = [record(f"r{at}", "a", at, random_bases(100, at)) for at in starts]
    form = ["-O", "cram,seqs_per_slice=200"]
    return [
        write_reads(folder / "a.bam", header_of(CONTIGS), reads),
        write_reads(folder / "b.bam", header_of(CONTIGS), reads, index=False),
        write_reads(folder / "c.cram", header_of(CONTIGS), reads, reference=fasta, options=form),
    ]


@pytest.mark.parametrize("shard_bytes", [1, 40_000])
def test_shards_cover_the_spans_and_count_each_read_once(forms, fasta, shard_bytes):
    for path in forms:
        alignments = opened(path, fasta)
        for spans, starting in [
            (EVERYWHERE, 3000),
            (np.array([[0, 2300], [23_000, 69_000]]), 2100),
        ]:
            shards = plan_shards(alignments, spans, 4096, shard_bytes)
            assert len(shards) > 1 or path.name == "b.bam"
            joined = np.vstack(shards)
            assert (np.diff(joined.ravel()) >= 0).all()
            assert merged(joined).tolist() == spans.tolist()
            assert sum(load_batch(alignments, s, margin=500).fates[0] for s in shards) == starting


@pytest.mark.parametrize("bases", [5000, 100_000, 1_000_000])
def test_the_sample_is_the_same_whatever_the_format(forms, fasta, bases):
    first, *others = (described(sample_batch(opened(path, fasta), bases)) for path in forms)
    assert others == [first, first]
    names = [read["fields"][0] for read in first]
    assert len(set(names)) == len(names) == pytest.approx(min(bases // 100, 3000), rel=1 / 8)


def _with_reference(source, folder):
    """A sorted copy of one of the specification's files, and a FASTA with bases near its reads."""
    with pysam.AlignmentFile(str(source), check_sq=False) as file:
        if not file.references:
            return None
        lengths = dict(zip(file.references, file.lengths, strict=True))
        reads = [(r.reference_name, r.reference_start, r.reference_end) for r in file]
    pysam.sort("-o", str(folder / "sorted.bam"), str(source))
    bases = random_bases(PAGE).encode()
    near = {
        (contig, page)
        for contig, start, end in reads
        for page in range(max(start // PAGE - 1, 0), (end or start) // PAGE + 2)
    }
    with (folder / "ref.fa").open("wb") as fasta, (folder / "ref.fa.fai").open("w") as index:
        for name, length in lengths.items():  # the rest is a hole in the file
            fasta.write(f">{name}\n".encode())
            origin = fasta.tell()
            index.write(f"{name}\t{length}\t{origin}\t{length}\t{length + 1}\n")
            for start in (page * PAGE for contig, page in near if contig == name):
                fasta.seek(origin + start)
                fasta.write(bases[: max(length - start, 0)])
            fasta.seek(origin + length)
            fasta.write(b"\n")
    return folder / "sorted.bam", folder / "ref.fa"


def test_the_specifications_alignments(data, tmp_path):
    compared = 0
    for source in sorted((data / "spec").glob("[sb]am/*")):
        (folder := tmp_path / source.name).mkdir()
        if pair := _with_reference(source, folder):
            total, expected = usable_reads(*pair)
            batch = load_batch(opened(*pair), EVERYWHERE)
            assert batch.fates.sum() == total, source.name
            assert described(batch) == expected, source.name
            compared += 1
    assert compared == 44


def test_the_specifications_vcfs_as_sites(data):
    for source in sorted((data / "spec").glob("vcf/*")):
        rows = [line.split("\t") for line in source.read_text().splitlines() if line[:1] not in "#"]
        contigs = tuple(dict.fromkeys(row[0] for row in rows))
        reference = Reference("ref", source, contigs, np.full(len(contigs), POSITION_MASK >> 1))
        if not rows or any(row[1] == "0" for row in rows):
            with pytest.raises(AllelicError, match=r"holds no site|outside its contig"):
                read_panel(source, reference, None)
            continue
        panel = read_panel(source, reference, None)
        rows.sort(key=lambda row: (contigs.index(row[0]), int(row[1])))
        assert [(key, panel.columns(site)) for site, key in enumerate(panel.sites.keys)] == [
            ((contigs.index(r[0]) << CONTIG_SHIFT) + int(r[1]) - 1, "\t".join(r[2:5]).encode())
            for r in rows
        ], source.name
