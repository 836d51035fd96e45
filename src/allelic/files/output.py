"""Output files that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from allelic.errors import AllelicError

StrPath = str | os.PathLike[str]


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse, before the long work, outputs that cannot be written or would destroy something."""
    taken = {Path(path).resolve(): "an input" for path in inputs if path is not None}
    for output in (Path(path) for path in outputs if path not in (None, "-") and path):
        if _is_stream(output):
            continue
        target = output.resolve()
        if target in taken:
            raise AllelicError(f"{output} is also {taken[target]}; choose another output path")
        if target.is_dir():
            raise AllelicError(f"{output} is a folder; name a file to write")
        try:
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            raise AllelicError(f"cannot write {output}: {error.strerror}") from error
        taken[target] = "another output"


@contextmanager
def staged(path: StrPath, *, companions: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` if the block succeeds, and is removed if not.

    ``companions`` are suffixes, such as ``.tbi``, of files that describe the output. Old ones are
    removed before it is replaced, and those written beside the temporary path move with it.
    """
    if _is_stream(Path(path)):
        yield Path(path)
        return
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".allelic-", dir=target.parent) as folder:
            draft = Path(folder, "partial")
            yield draft
            moves = {Path(f"{draft}{suffix}"): Path(f"{path}{suffix}") for suffix in companions}
            for old in moves.values():
                old.unlink(missing_ok=True)
            draft.replace(target)
            for new in filter(Path.exists, moves):
                new.replace(moves[new])
    except OSError as error:
        if error.filename and not str(error.filename).startswith(str(target.parent / ".allelic-")):
            raise
        raise AllelicError(f"cannot write {path}: {error.strerror or error}") from error


def _is_stream(path: Path) -> bool:
    """Whether the path is a pipe or a device, which must be written in place."""
    return path.is_fifo() or path.is_char_device() or str(path).startswith(("/dev/std", "/dev/fd/"))
