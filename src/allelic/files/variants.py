"""The one reader of VCF and BCF: plain, gzipped or bgzipped, from a file or a pipe.

reader = VariantReader("cohort.bcf", fields=["GT", "PL"])
for decode in reader.chunks():
    variants = decode()  # on any thread
"""

import os
import re
import sys
import weakref
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pysam

from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.files.text import NEWLINE
from allelic.files.variant_batches import (
    VECTOR_END,
    WRONG_COLUMNS,
    RecordError,
    Variants,
    read_batch,
    source,
)
from allelic.jit.compiled import Array
from allelic.jit.htslib_variants import Stream, parser

MAX_LINE = 1 << 28  # bytes, and the header's limit too
PIECE = 6 << 20
_BLOCK = 1 << 16  # of text, in a bgzipped file

_HEADER = re.compile(rb"(?:\s*#[^\n]*\n)*+")
_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
_NO_TEXT = np.frombuffer(b"", np.uint8)
_BCF_2_1, _BCF_TEXT_AT = b"BCF\2\1", 9


class VariantReader:
    """``fields`` are the FORMAT fields to read: GT, or numbers. With none, no header is needed."""

    def __init__(self, path: StrPath, fields: Sequence[str] = ()) -> None:
        self.name, self._fields = "standard input" if path == "-" else os.fspath(path), fields
        with self._explained():
            self._stream = Stream.open(_descriptor(path))
            # Not closed sooner, since after Ctrl-C a thread may still be inside htslib.
            weakref.finalize(self, self._stream.close).atexit = False
            self._header = self._bcf_header() if self._stream.bcf else self._vcf_header()
        self.header = self._header.decode(errors="replace").strip("\0 \t\r\n")
        columns = [name.strip() for name in self.header.rpartition("\n")[2].split("\t")]
        if fields and [name.upper() for name in columns[:2]] != list(_COLUMNS[:2]):
            problem = "it has no tab-separated #CHROM line, in UTF-8 text with LF or CRLF line ends"
            raise AllelicError(f"{self.name} is not a VCF: {problem}")
        self.samples = columns[len(_COLUMNS) :]
        for sample, count in Counter(self.samples).items():
            if count > 1 and fields:
                raise AllelicError(f"{self.name} has two samples named {sample}")

    def chunks(self) -> Iterator[Callable[[], Variants]]:
        """A function for each few megabytes, which gives their records."""
        with self._explained():
            yield from self._bcf_chunks() if self._stream.bcf else self._vcf_chunks()

    def lines(self) -> Iterator[bytes]:
        """In place of ``chunks``: the whole file as VCF text, in pieces of whole lines."""
        with self._explained():
            if self._stream.bcf:
                yield from _bcf_text(self.name)
                return
            text = self._header + self._start
            while text := text + self._more(text):
                lines, newline, text = text.rpartition(b"\n")
                yield lines + newline

    def error(self, number: int, problem: str) -> AllelicError:
        """An error that names a site's line or record."""
        unit = "record" if self._stream.bcf else "line"
        return AllelicError(f"{self.name}, {unit} {number:,}: {problem}")

    def _bcf_header(self) -> bytes:
        self._start = self._stream.read(_BCF_TEXT_AT)
        length = int.from_bytes(self._start[-4:], "little")
        if len(header := self._stream.read(min(length, MAX_LINE))) < length:
            raise EOFError
        return header

    def _bcf_chunks(self) -> Iterator[Callable[[], Variants]]:
        declared = re.findall(r"##FORMAT=<(?=.*?\bID=(\w+))(?=.*?\bType=(\w+))", self.header)
        integer = {key: (key, "Float") not in declared for key in self._fields}
        before, samples = 0, len(self.samples)
        with parser(self._header) as state:
            while True:
                batch = read_batch(
                    source(self._stream.bcf, _NO_TEXT, before, samples, integer), *state
                )
                if self._stream.is_cut_short():
                    raise EOFError
                if not len(batch.sites):
                    return
                if self._start.startswith(_BCF_2_1):  # htsjdk's version pads with missing values
                    batch.fields.values[np.isnan(batch.fields.values)] = VECTOR_END
                before += len(batch.sites)
                yield partial(Variants, *batch)

    def _vcf_header(self) -> bytes:
        text = self._stream.read(_BLOCK).removeprefix(BOM_UTF8)
        while True:
            end = match.end() if (match := _HEADER.match(text)) else 0
            if text[end:].lstrip()[:1] not in b"#" or not (more := self._more(text)):
                self._start = text[end:]
                return text[:end]
            text += more

    def _vcf_chunks(self) -> Iterator[Callable[[], Variants]]:
        before, text = self._header.count(b"\n"), self._start
        while text := text + self._more(text):
            lines = np.frombuffer(text, np.uint8, text.rfind(b"\n") + 1)
            yield partial(self._parsed, lines, before)
            before, text = before + int(np.count_nonzero(lines == NEWLINE)), text[len(lines) :]

    def _more(self, text: bytes) -> bytes:
        """What follows ``text``, with a line end at the last if the file lacks it."""
        if len(text) > MAX_LINE:
            raise AllelicError(f"{self.name} has a header or line of over {MAX_LINE >> 20} MB")
        return self._stream.read(max(PIECE, len(text))) or b"\n" * (text[-1:] not in b"\n")

    def _parsed(self, lines: Array, before: int) -> Variants:
        # Under a header of our own, a file's wrong or missing definitions do no harm.
        samples = len(self.samples) if self._fields else 0
        columns = [*_COLUMNS, *map(str, range(samples))] if samples else _COLUMNS[:-1]
        types = {key: "String" if key == "GT" else "Float" for key in self._fields}
        header = [
            "##fileformat=VCFv4.4",
            "##INFO=<ID=END,Number=1,Type=Integer>",
            *(f"##FORMAT=<ID={key},Number=.,Type={kind}>" for key, kind in types.items()),
            "\t".join(columns),
        ]
        integer = {key: key == "GT" for key in self._fields}
        with self._explained(), parser("\n".join(header).encode()) as state:
            return read_batch(source(0, lines, before, samples, integer), *state)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except EOFError:
            raise AllelicError(f"{self.name} is truncated or damaged") from None
        except RecordError as error:
            kind, number = error.args
            problem = "this is not a valid VCF record"
            if self._stream.bcf:
                problem = "the file is truncated or damaged here"
            elif kind == WRONG_COLUMNS:
                problem = f"the tab-separated columns do not match its {len(self.samples)} samples"
            elif self._fields:
                problem += f"; check its POS, and its samples' {', '.join(self._fields)}"
            raise self.error(number, problem) from None


def lines_from(path: StrPath, offset: int) -> Generator[bytes, None, None]:
    """A bgzipped file's text from a virtual offset on, in small pieces of whole lines.

    Raises ``EOFError`` if the file is damaged.
    """
    with closing(Stream.open(_descriptor(path))) as stream:
        stream.seek(offset)
        rest = b""
        while more := stream.read(max(_BLOCK, len(rest))):
            lines, newline, rest = (rest + more).rpartition(b"\n")
            if len(rest) > MAX_LINE:
                raise EOFError
            if newline:
                yield lines + newline
        if rest:
            yield rest + b"\n"


def _bcf_text(path: StrPath) -> Iterator[bytes]:
    if not Path(path).is_file():
        raise AllelicError(f"{path} is a BCF in a pipe; give its file, or pipe it as VCF")
    pysam.set_verbosity(0)  # our own errors say what went wrong
    try:
        with pysam.VariantFile(str(Path(path).absolute())) as records:
            yield str(records.header).encode()
            while lines := "".join(map(str, islice(records, _BLOCK))):
                yield lines.encode()
    except (OSError, ValueError) as error:
        raise EOFError from error


def _descriptor(path: StrPath) -> int:
    if path == "-":
        return os.dup(sys.stdin.fileno())
    with Path(path).open("rb") as file:
        return os.dup(file.fileno())
