"""What ``call`` and ``count`` share: the naming of their input files, and their filters."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from allelic.errors import AllelicError, UsageError
from allelic.formats.output import StrPath
from allelic.reads.alignments import MOST_SAMPLES

Progress = Callable[[int, int], object]  # called with the shards done and their total


def file_names(reads: StrPath | Iterable[StrPath]) -> list[str]:
    paths = [reads] if isinstance(reads, str | os.PathLike) else reads
    if len(names := [os.fspath(path) for path in paths]) > MOST_SAMPLES:
        raise AllelicError(f"{len(names):,} files is past the limit of {MOST_SAMPLES:,}")
    return names


def read_file_list(path: StrPath) -> list[str]:
    """One path a line. Relative ones count from the working folder or, failing that, the list's."""
    from allelic.formats.typed_lines import typed_lines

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


def check_filters(min_mapq: int, min_base_quality: int) -> None:
    if not (0 <= min_mapq <= 255 and 0 <= min_base_quality <= 93):
        raise UsageError("-q must be from 0 to 255, and -Q from 0 to 93")
