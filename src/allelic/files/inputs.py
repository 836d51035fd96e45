"""What ``call`` and ``count`` share: their input files, regions and filters."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath
from allelic.files.regions import Regions, region_spans
from allelic.reads.alignments import MOST_SAMPLES, Alignments, open_alignments
from allelic.reads.spans import Spans

Progress = Callable[[int, int], object]  # called with the shards done and their total


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    reference: StrPath
    regions: Regions | None = None
    regions_file: StrPath | None = None
    sites: StrPath | None = None
    min_mapq: int = 0
    min_base_quality: int = 0
    threads: int | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.min_mapq <= 255 and 0 <= self.min_base_quality <= 93):
            raise UsageError(
                "`min_mapq` must be from 0 to 255, and `min_base_quality` from 0 to 93"
            )

    @property
    def is_whole(self) -> bool:
        """Whether the run reads everything."""
        return self.regions is None and self.regions_file is None and self.sites is None

    def open(self, names: Sequence[str], scratch: Path) -> tuple[Alignments, Spans | None]:
        """The checked files, and the spans of any regions."""
        alignments = open_alignments(
            names, os.fspath(self.reference), scratch, least_mapq=self.min_mapq, whole=self.is_whole
        )
        return alignments, region_spans(alignments.reference, self.regions, self.regions_file)


def file_names(reads: StrPath | Iterable[StrPath]) -> list[str]:
    paths = [reads] if isinstance(reads, str | os.PathLike) else reads
    if len(names := [os.fspath(path) for path in paths]) > MOST_SAMPLES:
        raise AllelicError(f"{len(names):,} files is past the limit of {MOST_SAMPLES:,}")
    return names


def read_file_list(path: StrPath) -> list[str]:
    """One path a line. Relative ones count from the working folder or, failing that, the list's."""
    from allelic.files.typed_lines import typed_lines

    names = [line.strip("\"',;") for _, line in typed_lines(path)]
    if not names:
        raise AllelicError(f"{path} is not a list of files, one a line")
    beside = (Path(path).parent / name for name in names)
    return [
        str(other) if other.exists() and not Path(name).exists() else name
        for name, other in zip(names, beside, strict=True)
    ]


def with_indexes(names: Iterable[StrPath]) -> list[StrPath]:
    """The inputs and their indexes, none of which an output may replace."""
    suffixes = "", ".bai", ".csi", ".crai", ".fai", ".gzi"
    return [f"{name}{suffix}" for name in names if name != "-" for suffix in suffixes]
