"""A genome of a human's size and shape, and reads of it, written quickly and without an aligner."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import deflate
import numpy as np
import pysam
from numpy.lib.stride_tricks import sliding_window_view

from allelic.reads.bgzf import EOF_BLOCK

PERIOD = 16_777_259  # the bases repeat after so many, which no caller can notice
SNV_SPACING = 700  # of the sites at which a chromosome has the other allele half of the time
QUALITIES, QUALITY_SHARES = np.array([37, 25, 11], np.uint8), [0.93, 0.05, 0.02]
ERROR_RATE = 0.002
BASES_AT_ONCE = 30_000_000
LINE, BLOCK = 60, 65_280
CORE = "size refid pos name_length mapq bin operations flag length mate_refid mate_pos insert"
CORE_TYPES = "i4 i4 i4 u1 u1 u2 u2 u2 i4 i4 i4 i4"


class Stretch(NamedTuple):
    """Reads that start evenly over part of a contig."""

    contig: int
    start: int
    end: int
    depth: float
    mapq: int = 60
    copies: int = 2  # more than two are paralogs
    divergence: float = 0.0  # of each copy from the reference
    intron: int = 0


def human_contigs(scale: float) -> dict[str, int]:
    """chrM, 24 chromosomes and 3,341 scaffolds: 3.1 Gb at a scale of 1."""
    chromosomes = np.linspace(206e6, 46e6, 24) * scale
    scaffolds = np.geomspace(1000, 110_000, round(3341 * scale))
    contigs = {"chrM": 16_569} | {f"chr{n}": int(size) for n, size in enumerate(chromosomes, 1)}
    return contigs | {f"decoy{n}": int(size) for n, size in enumerate(scaffolds)}


@cache
def _pattern() -> np.ndarray:
    return np.random.default_rng(1).integers(4, size=PERIOD, dtype=np.uint8)


def _bases(contig: int, start: int, end: int) -> np.ndarray:
    first = (contig * 1_000_003 + start) % PERIOD
    if first + end - start <= PERIOD:
        return _pattern()[first : first + end - start]
    return np.resize(np.roll(_pattern(), -first), end - start)


def write_reference(folder: Path, contigs: dict[str, int]) -> None:
    folder.mkdir()
    letters = bytes.maketrans(bytes(range(4)), b"ACGT")
    with (folder / "ref.fa").open("wb") as fasta, (folder / "ref.fa.fai").open("w") as index:
        for number, (name, length) in enumerate(contigs.items()):
            fasta.write(f">{name}\n".encode())
            index.write(f"{name}\t{length}\t{fasta.tell()}\t{LINE}\t{LINE + 1}\n")
            bases, whole = _bases(number, 0, length), length // LINE
            lines = np.full((whole, LINE + 1), ord("\n"), np.uint8)
            lines[:, :LINE] = bases[: whole * LINE].reshape(whole, LINE)
            rest = bases[whole * LINE :].tobytes()
            fasta.write((lines.tobytes() + (rest and rest + b"\n")).translate(letters))


def write_reads(
    path: Path, contigs: dict[str, int], stretches: Iterable[Stretch], length: int, seed: int = 1
) -> None:
    """An indexed BAM. The stretches come in order and do not overlap."""
    rng, lengths, written = np.random.default_rng(seed), list(contigs.values()), 0
    header = struct.pack("<4sii", b"BAM\1", 0, len(contigs)) + b"".join(
        struct.pack(f"<i{len(name) + 1}si", len(name) + 1, name.encode(), size)
        for name, size in contigs.items()
    )
    qualities = sliding_window_view(rng.choice(QUALITIES, 1 << 22, p=QUALITY_SHARES), length)
    with path.open("wb") as bam:
        bam.writelines(_blocks(header))
        for whole in stretches:
            last = min(whole.end, lengths[whole.contig] - length - whole.intron)
            step = int(min(BASES_AT_ONCE / whole.depth, PERIOD))
            for start in range(whole.start, last, step):
                part = whole._replace(start=start, end=min(start + step, last))
                records = _records(part, qualities, written, seed)
                bam.writelines(_blocks(records.tobytes()))
                written += len(records)
        bam.write(EOF_BLOCK)
    pysam.index(str(path))


def _copies(part: Stretch, length: int, seed: int) -> np.ndarray:
    """(copies, positions) the sequences that the reads come from."""
    copies = np.tile(
        _bases(part.contig, part.start, part.end + length + part.intron), (part.copies, 1)
    )
    places = np.arange(
        part.start, part.start + copies.shape[1], 1 if part.divergence else SNV_SPACING
    )
    places += 0 if part.divergence else -part.start % SNV_SPACING
    places = places[places < part.start + copies.shape[1]]
    for number, copy in enumerate(copies):  # by a hash, so that neighbouring parts agree
        draws = np.sin(places * 12.9898 + number * 78.233 + seed) * 43_758.5453 % 1
        copy[places[draws < (part.divergence or 0.5)] - part.start] ^= 2
    return copies


def _records(part: Stretch, qualities: np.ndarray, first: int, seed: int) -> np.ndarray:
    length, rng = qualities.shape[1], np.random.default_rng([seed, part.contig, part.start])
    half, count = length // 2, rng.poisson((part.end - part.start) * part.depth / length)
    cigar = [half << 4, part.intron << 4 | 3, half << 4] if part.intron else [length << 4]
    parts = [("name", "u1", 10), ("cigar", "u4", (len(cigar),)), ("bases", "u1", half)]
    core = zip(CORE.split(), CORE_TYPES.split(), strict=True)
    records = np.zeros(count, [*core, *parts, ("qualities", "u1", length)])

    starts = np.sort(rng.integers(part.end - part.start, size=count))
    halves = sliding_window_view(_copies(part, length, seed), half, axis=1)
    source = rng.integers(part.copies, size=count)
    bases = np.hstack([halves[source, starts], halves[source, starts + half + part.intron]])
    records["qualities"] = qualities[rng.integers(len(qualities), size=count)]
    wrong = np.divmod(rng.integers(max(bases.size, 1), size=int(bases.size * ERROR_RATE)), length)
    bases[wrong] ^= rng.integers(1, 4, size=len(wrong[0]), dtype=np.uint8)
    records["qualities"][wrong] = rng.choice(QUALITIES, len(wrong[0]), p=[0.1, 0.1, 0.8])

    records["bases"] = np.uint8(16) << bases[:, ::2] | np.uint8(1) << bases[:, 1::2]
    records["name"][:, :9] = ord("a") + (
        np.arange(first, first + count)[:, None] >> 4 * np.arange(9) & 15
    )
    records["size"], records["name_length"], records["length"] = records.itemsize - 4, 10, length
    records["refid"], records["pos"], records["mapq"] = part.contig, part.start + starts, part.mapq
    records["operations"], records["cigar"] = len(cigar), cigar
    records["flag"], records["mate_refid"], records["mate_pos"] = (
        16 * rng.integers(2, size=count),
        -1,
        -1,
    )
    return records


def _blocks(raw: bytes) -> Iterator[bytes]:
    for at in range(0, len(raw), BLOCK):
        packed = deflate.deflate_compress(text := raw[at : at + BLOCK], 1)
        yield EOF_BLOCK[:16] + struct.pack("<H", len(packed) + 25) + packed
        yield struct.pack("<II", zlib.crc32(text), len(text))
