"""The reference genome, as arrays of BAM's base codes."""

import gzip
import shutil
import threading
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pysam

from allelic.errors import AllelicError
from allelic.jit.compiled import Array
from allelic.reads.bgzf import MAGIC
from allelic.reads.records import BASES, Codes, N
from allelic.reads.scratch import check_room
from allelic.reads.spans import CONTIG_SHIFT, Spans, contig_of

CODES = bytes(
    BASES.index(chr(byte).upper()) if chr(byte) in "ACGTacgt" else N for byte in range(256)
)
_local = threading.local()


@dataclass(frozen=True)
class Reference:
    """A FASTA file and the contigs of it that a run covers, in the order of the output."""

    name: str  # as the user gave it
    path: Path
    contigs: tuple[str, ...]
    lengths: Array

    @classmethod
    def open(cls, name: str, scratch: Path) -> "Reference":
        try:
            path = _indexable(Path(name).absolute(), scratch)
            with pysam.FastaFile(str(path)) as fasta:
                return cls(name, path, tuple(fasta.references), np.array(fasta.lengths, np.int64))
        except (OSError, ValueError, EOFError, zlib.error) as error:
            check_room(scratch)
            if getattr(error, "errno", None):
                raise
            raise AllelicError(
                f"cannot read {name} as FASTA; check it with: samtools faidx {name}"
            ) from error

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {contig: number for number, contig in enumerate(self.contigs)}

    def restricted_to(self, contigs: list[str]) -> "Reference":
        lengths = self.lengths[[self.numbers[contig] for contig in contigs]]
        return Reference(self.name, self.path, tuple(contigs), lengths)

    def spans(self) -> Spans:
        """Every contig, from end to end."""
        origins = np.arange(len(self.contigs)) << CONTIG_SHIFT
        return np.column_stack([origins, origins + self.lengths])

    def codes(self, spans: Spans) -> Codes:
        """The bases of the spans, end to end. Ambiguous bases and those off a contig are N."""
        if getattr(_local, "reference", None) is not self:
            _local.reference, _local.fasta = self, pysam.FastaFile(str(self.path))
        contigs = contig_of(spans[:, 0])
        wanted = spans - (contigs << CONTIG_SHIFT)[:, None]
        inside, sizes = wanted.clip(0, self.lengths[contigs, None]), np.diff(wanted).ravel()
        offsets = sizes.cumsum() - sizes + (inside[:, 0] - wanted[:, 0]).clip(0)
        letters, fetch = bytearray(sizes.sum()), _local.fasta.fetch
        try:
            for contig, start, end, at in np.column_stack([contigs, inside, offsets]).tolist():
                bases = fetch(self.contigs[contig], start, end).encode("ascii", "replace")
                letters[at : at + len(bases)] = bases
        except (OSError, ValueError) as error:
            raise AllelicError(
                f"{self.name} is truncated or does not match its index; "
                f"run: samtools faidx {self.name}"
            ) from error
        return np.frombuffer(letters.translate(CODES), np.uint8)


def _indexable(path: Path, scratch: Path) -> Path:
    """The path itself if it is indexed, or a stand-in beside which htslib can write an index."""
    with path.open("rb") as file:
        magic = file.read(len(MAGIC))
    needed = (".fai", ".gzi") if magic == MAGIC else (".fai",)
    stand_in = scratch / "reference"
    if magic != MAGIC and magic.startswith(MAGIC[:2]):  # plain gzip, which cannot be entered midway
        with gzip.open(path) as packed, stand_in.open("wb") as plain:
            shutil.copyfileobj(packed, plain)
    elif all(Path(f"{path}{suffix}").is_file() for suffix in needed):
        return path
    else:
        stand_in.symlink_to(path)
    return stand_in
