"""A file's header, and a BAM copy of any input that cannot be entered midway."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from pysam.libcutils import set_encoding_error_handler

from allelic.errors import AllelicError
from allelic.jit.compiled import Array
from allelic.reads.bgzf import check_not_truncated
from allelic.reads.reference import Reference

_UNREADABLE = OSError, ValueError, NotImplementedError


class Header(NamedTuple):
    name: str
    path: Path
    is_cram: bool
    contigs: tuple[str, ...]
    lengths: Array
    circular: Array  # whether each contig is
    groups: dict[str, str]  # read-group ID to sample, which may be empty
    first_record: int


def read_header(name: str, spare: Path, fasta: Reference) -> Header:
    """``spare`` is a free path in the scratch folder."""
    path = Path(name).absolute()
    if name == "-" or not path.is_file():
        with (
            sys.stdin.buffer if name == "-" else path.open("rb") as pipe,
            _copying(name, spare),
            spare.open("wb") as copy,
        ):
            shutil.copyfileobj(pipe, copy)
        path = spare
    else:  # pysam loads any index that lies beside a file, and crashes on some damaged ones
        spare.symlink_to(path)
    check_not_truncated(name, path)
    with _opened(name, spare, fasta) as file:
        if file.is_cram or (file.is_bam and file.compression == "BGZF"):
            return _parsed(name, path, file)
        path = spare.with_suffix(".bam")
        with _copying(name, path), pysam.AlignmentFile(str(path), "wb0", template=file) as bam:
            for record in _records(name, file):
                bam.write(record)
    with _opened(name, path, fasta) as file:
        return _parsed(name, path, file)


@contextmanager
def _opened(name: str, path: Path, fasta: Reference) -> Iterator[pysam.AlignmentFile]:
    # Headers quote paths and names in whatever encoding their writer used.
    strictness = set_encoding_error_handler("surrogateescape")
    try:
        with redirect_stderr(StringIO()):  # pysam prints a traceback as it drops a damaged file
            file = pysam.AlignmentFile(
                str(path), check_sq=False, reference_filename=str(fasta.path)
            )
        try:
            if not file.nreferences:
                raise AllelicError(f"{name} lists no contigs: it has no header, or is not aligned")
            yield file
        finally:
            with suppress(OSError):  # closing repeats any error in reading
                file.close()
    except _UNREADABLE as error:
        raise AllelicError(
            f"cannot read {name} as BAM, CRAM or SAM: it is truncated, corrupt or another format"
        ) from error
    finally:
        set_encoding_error_handler(strictness)


@contextmanager
def _copying(name: str, copy: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AllelicError(
            f"cannot copy {name} into {copy.parent.parent}, which may be full; set TMPDIR to a "
            "folder with room, or give a BAM or CRAM file"
        ) from error


def _records(name: str, file: pysam.AlignmentFile) -> Iterator[pysam.AlignedSegment]:
    done = 0
    try:
        for record in file.fetch(until_eof=True):
            yield record
            done += 1
    except _UNREADABLE as error:
        raise AllelicError(f"{name} is truncated or malformed at record {done + 1:,}") from error


def _parsed(name: str, path: Path, file: pysam.AlignmentFile) -> Header:
    text = str(file.header)
    circles = set(re.findall(r"^@SQ(?=.*\tTP:circular).*?\tSN:([^\t\r\n]*)", text, re.MULTILINE))
    groups = [
        dict(re.findall(r"\t(\w\w):([^\t\r]*)", line))
        for line in re.findall(r"^@RG\t.*", text, re.MULTILINE)
    ]
    return Header(
        name,
        path,
        file.is_cram,
        file.references,
        np.array(file.lengths, np.int64),
        np.array([contig in circles for contig in file.references]),
        {group.get("ID", ""): _as_text(group.get("SM", "")) for group in groups},
        0 if file.is_cram else file.tell(),
    )


def _as_text(name: str) -> str:
    """Bytes that are not UTF-8 are spelled out, so that names which differ still do."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
