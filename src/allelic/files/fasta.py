"""Writing samples' sequences as FASTA, from pieces that arrive in the order of the genome."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from allelic.files.output import StrPath, staged
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT, POSITION_MASK

Piece = tuple[int, int, bytes]  # a key, the length of reference from there, and what replaces it
_WIDTH, _MOST_AT_ONCE = 60, 1 << 20
_PLACEHOLDER = "{sample}"


def fasta_paths(path: StrPath, samples: Sequence[str]) -> dict[Path, list[int]]:
    """Each file and its samples: one each if the path holds ``{sample}``, or else one for all."""
    paths: dict[Path, list[int]] = {}
    for number, sample in enumerate(samples):
        name = str(path).replace(
            _PLACEHOLDER, quote(sample, safe=" ").replace(".", "%2E", sample[:1] == ".")
        )
        paths.setdefault(Path(name), []).append(number)
    return paths


class Sequences:
    """The pieces wait in a temporary file, since those of all samples come at once."""

    def __init__(self, spool: BinaryIO, samples: int) -> None:
        self._spool = spool
        self._offsets: list[list[int]] = [[] for _ in range(samples)]

    def add(self, by_sample: Sequence[Sequence[Piece]]) -> None:
        for offsets, pieces in zip(self._offsets, by_sample, strict=True):
            offsets.append(self._spool.tell())
            pickle.dump(pieces, self._spool)

    def of(self, sample: int) -> Iterator[Piece]:
        for offset in self._offsets[sample]:
            self._spool.seek(offset)
            yield from pickle.load(self._spool)


@contextmanager
def fasta_writer(
    path: StrPath, samples: Sequence[str], reference: Reference, contigs: Sequence[int]
) -> Iterator[Sequences]:
    """Write these contigs of each sample, with N wherever no piece lies."""
    with tempfile.TemporaryFile() as spool:
        yield (sequences := Sequences(spool, len(samples)))
        for target, numbers in fasta_paths(path, samples).items():
            with staged(target) as draft, draft.open("wb") as file:
                for number in numbers:
                    prefix = "_".join(samples[number].split()) + "/" if len(numbers) > 1 else ""
                    _write_sample(file, prefix, sequences.of(number), reference, contigs)


def _write_sample(
    file: BinaryIO,
    prefix: str,
    pieces: Iterable[Piece],
    reference: Reference,
    contigs: Sequence[int],
) -> None:
    by_contig = groupby(pieces, lambda piece: piece[0] >> CONTIG_SHIFT)
    number, own = next(by_contig, (-1, iter(())))
    for contig in contigs:
        file.write(f">{prefix}{reference.contigs[contig]}\n".encode())
        rest = b""
        for letters in _filled(own if number == contig else (), int(reference.lengths[contig])):
            rest += letters
            whole = len(rest) // _WIDTH * _WIDTH
            file.writelines(rest[at : at + _WIDTH] + b"\n" for at in range(0, whole, _WIDTH))
            rest = rest[whole:]
        file.write(rest + b"\n" if rest else b"")
        if number == contig:
            number, own = next(by_contig, (-1, iter(())))


def _filled(pieces: Iterable[Piece], length: int) -> Iterator[bytes]:
    """A piece that starts under an earlier one, as under a deletion, is left out."""
    at = 0
    for key, size, letters in pieces:
        start = key & POSITION_MASK
        if start >= at:
            yield from _unknown(start - at)
            yield letters
            at = start + size
    yield from _unknown(length - at)


def _unknown(length: int) -> Iterator[bytes]:
    return (b"N" * min(_MOST_AT_ONCE, length - at) for at in range(0, length, _MOST_AT_ONCE))
