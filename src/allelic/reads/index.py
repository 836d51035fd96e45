"""BAI, TBI, CSI and CRAI indexes, reduced to the one thing that sequential reading needs."""

import gzip
import zlib
from collections.abc import Iterator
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
_USUAL_COMPRESSION = 4  # of a BAM block
_CSI_EXTRA, _TABIX_SETTINGS = 16, 28  # bytes before a CSI's extra data, and before tabix's names


class Checkpoints(NamedTuple):
    """No read that reaches ``keys[i]`` lies before ``offsets[i]``. Both ascend."""

    keys: Keys
    offsets: Array  # virtual: a block's place in the file << 16 | a place in the block
    vouched: Array  # whether a second part of the index agrees with each offset
    occupied: Array  # whether each contig has any record
    end: int  # the offset after the last indexed record
    unplaced: bool = False  # whether a CRAM has reads on no contig
    widest: int = LAST_KEY  # the reads from one checkpoint to the next start within so many bases

    def before(self, key: int) -> Iterator[tuple[int, bool]]:
        """The offsets from which a key's reads can be reached, nearest first, and if vouched."""
        for index in reversed(range(max(1, int(self.keys.searchsorted(key, "right"))))):
            yield int(self.offsets[index]), bool(self.vouched[index])

    def sizes(self) -> Array:
        """About how many bytes of the file lie from each checkpoint to the next."""
        offsets = np.r_[self.offsets, self.end]
        sizes: Array = np.diff((offsets >> 16) + (offsets & 0xFFFF) // _USUAL_COMPRESSION)
        return sizes.clip(0)

    def at_most(self, count: int) -> "Checkpoints":
        step = len(self.keys) // count + 1
        keys, offsets, vouched = (column[::step].copy() for column in self[:3])
        widest = min(self.widest * step, LAST_KEY)
        return self._replace(keys=keys, offsets=offsets, vouched=vouched, widest=widest)


def find_index(path: Path, *suffixes: str) -> Path | None:
    """The newest of ``reads.bam.bai``, ``reads.bai`` and their like."""
    names = [name for s in suffixes for name in (Path(f"{path}{s}"), path.with_suffix(s))]
    return max(filter(Path.is_file, names), key=lambda name: name.stat().st_mtime, default=None)


def foreign_index(path: object) -> AllelicError:
    return AllelicError(
        f"the index of {path} is damaged or belongs to another file; run: samtools index {path}"
    )


def read_bam_index(index: Path, bam: str, contigs: int) -> Checkpoints:
    raw = _inflated(index, bam)
    at = 4 if raw.startswith(b"BAI\1") else _CSI_EXTRA + _word(raw, _CSI_EXTRA - 4)
    if _word(raw, at) != contigs:
        raise foreign_index(bam)
    return _read_bins(raw, at + 4, bam, contigs)


def read_tabix_index(index: Path, name: str) -> tuple[list[str], Checkpoints]:
    """A text file's contigs, in its order, and checkpoints whose keys number them so."""
    raw = _inflated(index, name)
    is_csi = raw.startswith(b"CSI\1")
    first = (_CSI_EXTRA if is_csi else 8) + _TABIX_SETTINGS
    end = first + _word(raw, first - 4)
    contigs = raw[first:end].decode(errors="replace").split("\0")[:-1]
    return contigs, _read_bins(raw, end + 4 * is_csi, name, len(contigs))


def _word(raw: bytes, at: int) -> int:
    return int.from_bytes(raw[at : at + 4], "little")


def _inflated(index: Path, name: str) -> bytes:
    raw = index.read_bytes()
    try:
        return raw if raw.startswith(b"BAI\1") else gzip.decompress(raw)
    except (OSError, EOFError, zlib.error) as error:
        raise foreign_index(name) from error


def _read_bins(raw: bytes, at: int, name: str, contigs: int) -> Checkpoints:
    """The contigs' bins start ``at``."""
    linear = raw.startswith((b"BAI\1", b"TBI\1"))
    shift, depth = (_BAI_SHIFT, _BAI_DEPTH) if linear else (_word(raw, 4), _word(raw, 8))
    if not ((linear or raw.startswith(b"CSI\1")) and shift + 3 * depth < 62 and depth < 11):
        raise foreign_index(name)
    points, occupied = np.empty((len(raw) // 8, 2), np.int64), np.zeros(contigs, np.bool_)
    bins = np.zeros((len(raw) // 8 + 1, 3), np.int64)
    words = np.frombuffer(raw, np.uint8)
    count, filled, end = _walk(words, at, linear, (shift, depth), points, bins, occupied)
    offsets = points[: max(count, 0), 1]
    if count < 0 or (offsets < 0).any() or (offsets > end).any() or (end and not offsets.any()):
        raise foreign_index(name)
    bin_ends, chunk_starts, chunk_ends = bins[bins[:filled, 0].argsort(kind="stable")].T
    # Whatever lies before the last record of a bin starts before that bin ends.
    passed = np.maximum.accumulate(chunk_ends)
    # Past the end of a bin, only the records of the bins that end later can matter.
    ahead = np.minimum.accumulate(np.r_[chunk_starts[1:], end][::-1])[::-1]
    found = _ascending(np.r_[points[:count], np.column_stack([bin_ends, ahead])[1:]], occupied, end)
    vouched = np.maximum(passed, ahead)[bin_ends.searchsorted(found.keys, "right") - 1]
    widest = 1 << shift if linear else LAST_KEY
    return found._replace(vouched=found.offsets <= vouched, widest=widest)


def read_cram_index(index: Path, cram: str, contigs: int) -> tuple[Checkpoints, int, int]:
    """Checkpoints, where the last container starts or 0, and how many slices it has."""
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
    points = np.column_stack([keys, container + offset << 16])[placed]
    checkpoints = _ascending(points, occupied, end)._replace(unplaced=not placed.all())
    last = int(container.max(initial=0))
    return checkpoints, last, int(np.count_nonzero(container == last))


def _ascending(points: Array, occupied: Array, end: int) -> Checkpoints:
    keys, offsets = points[np.argsort(points[:, 0], kind="stable")].T
    offsets = np.maximum.accumulate(offsets)
    moved = np.diff(offsets, prepend=0) > 0
    return Checkpoints(keys[moved], offsets[moved], np.ones(moved.sum(), np.bool_), occupied, end)


@helper
def _bin_span(number: int, shift: int, depth: int) -> tuple[int, int]:
    """The positions of a bin, or -1 twice for the pseudo-bin that holds statistics."""
    for level in range(depth + 1):
        if number < 1 << 3 * level:
            bits = shift + 3 * (depth - level)
            return number << bits, min(number + 1 << bits, POSITION_MASK)
        number -= 1 << 3 * level
    return -1, -1


@kernel
def _walk(
    raw: Array,
    at: int,
    linear: bool,
    shape: tuple[int, int],
    points: Array,
    bins: Array,
    occupied: Array,
) -> tuple[int, int, int]:
    """Collect (key, offset) points, and each bin's last key and its first and last offsets.

    Returns how many there are of each, or -1, and the last chunk's end. The first bin stays 0.
    """
    (shift, depth), count, filled, end = shape, 0, 1, 0
    bin_header = 8 if linear else 16
    for contig in range(len(occupied)):
        if at + 4 > len(raw):
            return -1, 0, 0
        origin, first, listed = contig << CONTIG_SHIFT, LAST_KEY, load_u32(raw, at)
        at += 4
        for _ in range(listed):
            if at + bin_header > len(raw):
                return -1, 0, 0
            start, stop = _bin_span(load_u32(raw, at), shift, depth)
            chunks = at + bin_header
            at = chunks + 16 * load_u32(raw, chunks - 4)
            if at > len(raw) or start > POSITION_MASK:
                return -1, 0, 0
            if start < 0 or at == chunks:
                continue
            low, high = LAST_KEY, 0
            for chunk in range(chunks, at, 16):
                low, high = min(low, load_i64(raw, chunk)), max(high, load_i64(raw, chunk + 8))
            bins[filled, 0], bins[filled, 1], bins[filled, 2] = origin + stop, low, high
            first, end, filled = min(first, low), max(end, high), filled + 1
            occupied[contig] = True
            if not linear:
                points[count, 0], points[count, 1] = origin + start, load_i64(raw, chunks - 12)
                count += 1
        if occupied[contig]:
            points[count, 0], points[count, 1] = origin, first
            count += 1
        if linear:
            if at + 4 > len(raw) or at + 4 + 8 * load_u32(raw, at) > len(raw):
                return -1, 0, 0
            for window in range(load_u32(raw, at)):
                points[count, 0] = origin + (window << shift)
                points[count, 1] = load_i64(raw, at + 4 + 8 * window)
                count += 1
            if load_u32(raw, at):  # no read reaches past the last window
                points[count, 0], points[count, 1] = origin + (load_u32(raw, at) << shift), end
                bins[filled, 0], bins[filled, 1], bins[filled, 2] = points[count, 0], end, end
                count, filled = count + 1, filled + 1
            at += 4 + 8 * load_u32(raw, at)
    return count, filled, end
