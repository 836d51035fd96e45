"""BAI, CSI and CRAI indexes, reduced to the one thing that sequential reading needs."""

import gzip
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, helper, kernel
from allelic.jit.native import load_i64, load_u32
from allelic.reads.buffer import unsorted
from allelic.reads.spans import CONTIG_SHIFT, LAST_KEY, POSITION_MASK, Keys

_BAI_SHIFT, _BAI_DEPTH = 14, 5  # windows of 16 kb, under five levels of bins (SAM, 5.1.1)
_OFFSET_BITS = 47  # of a place in a file, so that a virtual offset fits a signed word


class Checkpoints(NamedTuple):
    """No read that reaches ``keys[i]`` lies before ``offsets[i]``. Both ascend."""

    keys: Keys
    offsets: Array  # virtual: a block's place in the file << 16 | a place in the block
    occupied: Array  # whether each contig has any record
    end: int  # the offset after the last indexed record
    unplaced: bool = False  # whether a CRAM has reads on no contig

    def offset_for(self, key: int) -> int:
        return int(self.offsets[max(0, int(self.keys.searchsorted(key, "right")) - 1)])

    def sizes(self) -> Array:
        """The bytes of the file from each checkpoint to the next."""
        return np.diff(self.offsets >> 16, append=self.end >> 16)

    def thinned(self, most: int) -> "Checkpoints":
        step = len(self.keys) // most + 1
        return self._replace(keys=self.keys[::step].copy(), offsets=self.offsets[::step].copy())


def find_index(path: Path, *suffixes: str) -> Path | None:
    """The newest of ``reads.bam.bai``, ``reads.bai`` and their like."""
    names = [name for s in suffixes for name in (Path(f"{path}{s}"), path.with_suffix(s))]
    return max(filter(Path.is_file, names), key=lambda name: name.stat().st_mtime, default=None)


def foreign_index(path: object) -> AllelicError:
    return AllelicError(
        f"the index of {path} is damaged or belongs to another file; run: samtools index {path}"
    )


def read_bam_index(index: Path, bam: str, contigs: int) -> Checkpoints:
    raw = index.read_bytes()
    try:
        raw = raw if raw.startswith(b"BAI\1") else gzip.decompress(raw)
    except (OSError, EOFError, zlib.error) as error:
        raise foreign_index(bam) from error
    linear, shift, depth, at = raw.startswith(b"BAI\1"), _BAI_SHIFT, _BAI_DEPTH, 4
    if not linear:
        shift, depth, extra = (int.from_bytes(raw[i : i + 4], "little") for i in (4, 8, 12))
        at = 16 + extra
    valid = (linear or raw.startswith(b"CSI\1")) and shift + 3 * depth < 62 and depth < 11
    if not valid or int.from_bytes(raw[at : at + 4], "little") != contigs:
        raise foreign_index(bam)
    points, occupied = np.empty((len(raw) // 8, 2), np.int64), np.zeros(contigs, np.bool_)
    count, end = _walk(np.frombuffer(raw, np.uint8), at + 4, linear, shift, depth, points, occupied)
    offsets = points[: max(count, 0), 1]
    if count < 0 or (offsets < 0).any() or (offsets > end).any() or (end and not offsets.any()):
        raise foreign_index(bam)
    return _ascending(points[:count], occupied, end)


def read_cram_index(index: Path, cram: str, contigs: int) -> tuple[Checkpoints, int]:
    """Checkpoints, and where the last container starts or 0. htslib does the seeking in a CRAM."""
    occupied = np.zeros(contigs, np.bool_)
    try:
        slices = np.array(gzip.decompress(index.read_bytes()).split(), np.int64).reshape(-1, 6)
        contig, start, _, container, offset, size = slices[np.lexsort(slices.T[[4, 3]])].T
        occupied[contig[contig >= 0]] = True
    except (OSError, EOFError, zlib.error, ValueError, IndexError, OverflowError) as error:
        raise foreign_index(cram) from error
    placed, end = contig >= 0, int((container + offset + size).max(initial=0)) << 16
    if (start[placed] >> CONTIG_SHIFT).any() or (container >> _OFFSET_BITS).any():
        raise foreign_index(cram)
    keys = np.where(placed, (contig << CONTIG_SHIFT) + start, LAST_KEY)
    if (np.diff(keys) < 0).any():  # htslib indexes such a file without complaint
        raise unsorted(cram)
    points = np.column_stack([keys, container << 16])[placed]
    checkpoints = _ascending(points, occupied, end)._replace(unplaced=not placed.all())
    return checkpoints, int(container.max(initial=0))


def _ascending(points: Array, occupied: Array, end: int) -> Checkpoints:
    keys, offsets = points[np.argsort(points[:, 0], kind="stable")].T
    offsets = np.maximum.accumulate(offsets)
    moved = np.diff(offsets, prepend=0) > 0
    return Checkpoints(keys[moved], offsets[moved], occupied, end)


@helper
def _bin_start(number: int, shift: int, depth: int) -> int:
    """The first position of a bin, or -1 for the pseudo-bin that holds statistics."""
    for level in range(depth + 1):
        if number < 1 << 3 * level:
            return number << shift + 3 * (depth - level)
        number -= 1 << 3 * level
    return -1


@kernel
def _walk(
    raw: Array, at: int, linear: bool, shift: int, depth: int, points: Array, occupied: Array
) -> tuple[int, int]:
    """Collect (key, offset) pairs. Returns their count, or -1, and the last chunk's end."""
    count = end = 0
    bin_header = 8 if linear else 16
    for contig in range(len(occupied)):
        if at + 4 > len(raw):
            return -1, 0
        origin, first, bins = contig << CONTIG_SHIFT, 1 << 62, load_u32(raw, at)
        at += 4
        for _ in range(bins):
            if at + bin_header > len(raw):
                return -1, 0
            start = _bin_start(load_u32(raw, at), shift, depth)
            chunks = at + bin_header
            at = chunks + 16 * load_u32(raw, chunks - 4)
            if at > len(raw) or start > POSITION_MASK:
                return -1, 0
            if start < 0:
                continue
            for chunk in range(chunks, at, 16):
                first, end = min(first, load_i64(raw, chunk)), max(end, load_i64(raw, chunk + 8))
                occupied[contig] = True
            if not linear:
                points[count, 0], points[count, 1] = origin + start, load_i64(raw, chunks - 12)
                count += 1
        if occupied[contig]:
            points[count, 0], points[count, 1] = origin, first
            count += 1
        if linear:
            if at + 4 > len(raw) or at + 4 + 8 * load_u32(raw, at) > len(raw):
                return -1, 0
            for window in range(load_u32(raw, at)):
                points[count, 0] = origin + (window << shift)
                points[count, 1] = load_i64(raw, at + 4 + 8 * window)
                count += 1
            at += 4 + 8 * load_u32(raw, at)
    return count, end
