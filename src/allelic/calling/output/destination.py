"""Where a run's records go: to a file, or into a frame."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from allelic.files import vcf
from allelic.files.output import StrPath
from allelic.files.record_text import record_text
from allelic.files.records import Field, Records, concatenate
from allelic.reads.reference import Reference

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Destination:
    path: StrPath | None  # None for a frame
    reference: Reference
    fields: Sequence[Field]
    samples: Sequence[str]
    command_line: Sequence[str]
    definitions: Sequence[str]  # the header's FILTER lines, and any others
    _parts: list[Records] = field(default_factory=list)

    @property
    def render(self) -> Callable[[Records], Any]:
        """What a worker makes of its records, so that writing them is no work."""
        if self.path is None:
            return _unchanged
        return _bgzipped if vcf.is_compressed(self.path) else record_text

    @contextmanager
    def writer(self) -> Iterator[Callable[[Any], object]]:
        """Yield a function that takes the rendered records, in order."""
        if self.path is None:
            yield self._parts.append
            return
        header = vcf.header(
            contigs=zip(self.reference.contigs, self.reference.lengths.tolist(), strict=True),
            fields=self.fields,
            definitions=self.definitions,
            samples=self.samples,
            command=self.command_line,
        )
        longest = int(self.reference.lengths.max())
        with vcf.vcf_writer(self.path, longest_contig=longest, bgzipped=True) as write:
            write(vcf.bgzip(header) if vcf.is_compressed(self.path) else header)
            yield write

    def frame(self) -> "pl.DataFrame":
        from allelic.calling.output.frame import records_frame

        blank = Records(self.fields, {}, len(self.samples))
        return records_frame(concatenate([blank, *self._parts]), self.samples)


def _unchanged(records: Records) -> Records:
    return records


def _bgzipped(records: Records) -> bytes:
    return vcf.bgzip(record_text(records))
