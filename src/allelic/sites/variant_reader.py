"""Reads a VCF or a BCF as chunks of whole records, which any thread can decode."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from allelic.errors import AllelicError
from allelic.genetics.genotypes import MAX_PLOIDY
from allelic.jit.compiled import Array
from allelic.sites.variant_bcf import whole_records
from allelic.sites.variant_fields import (
    BAD_ALLELE,
    BAD_COUNT,
    BAD_VALUE,
    MALFORMED,
    NEWLINE,
    PADDING,
    TOO_COMPLEX,
    WRONG_COLUMNS,
)
from allelic.sites.variant_patterns import (
    Decoded,
    Members,
    RecordError,
    decode,
)
from allelic.sites.variant_values import MAX_ALLELES, MAX_GENOTYPES, MAX_LIKELIHOODS

MAX_RECORD = 1 << 28  # bytes, and the header's limit too
SITE_COLUMNS = pl.Schema(
    {"chrom": pl.String, "pos": pl.Int64, "id": pl.String, "ref": pl.String, "alt": pl.String}
)
_BCF_MAGIC, _BCF_TEXT_AT, _FIRST_SAMPLE = b"BCF\x02", 9, 9
_HEADER_END = re.compile(rb"^[ \t]*(?!##)(\S[^\n]*)\n", re.MULTILINE)
_PROBLEMS = {
    MALFORMED: "this is not a valid record",
    WRONG_COLUMNS: "the tab-separated columns do not match the header's {samples} samples",
    BAD_VALUE: "sample {sample} has a GT, PL or GL that cannot be read",
    BAD_ALLELE: "the GT of sample {sample} names an allele that the record lacks",
    BAD_COUNT: "sample {sample} has the wrong number of likelihoods for the record's alleles",
    TOO_COMPLEX: f"the record is past the limit of {MAX_ALLELES} alleles, ploidy {MAX_PLOIDY}, "
    f"{MAX_GENOTYPES:,} genotypes or {MAX_LIKELIHOODS:,} distinct likelihoods; "
    "split it with `bcftools norm -m-` or leave it out",
}


class Chunk(NamedTuple):
    data: Array  # whole records, then padding
    records: int
    before: int  # lines of a VCF, or records of a BCF


class VariantReader:
    def __init__(self, pieces: Iterator[bytes | memoryview], name: str) -> None:
        self.name, self._pieces, self._buffer = name, pieces, b""
        while len(self._buffer) < _BCF_TEXT_AT and self._read_more():
            pass
        self._binary = self._buffer.startswith(_BCF_MAGIC)
        header = self._bcf_header() if self._binary else self._vcf_header()
        *described, columns = header.decode(errors="replace").strip("\0 \t\r\n").split("\n")
        if not re.match(r"(?i)\s*#CHROM\tPOS\t", columns):
            problem = "it has no tab-separated #CHROM line, in UTF-8 text with LF or CRLF line ends"
            raise AllelicError(f"{name} is not a VCF: {problem}")
        self.samples = [sample.strip() for sample in columns.split("\t")[_FIRST_SAMPLE:]]
        for sample, count in Counter(self.samples).items():
            if count > 1:
                raise AllelicError(f"{name} has two samples named {sample}")
        self._header_lines = 0 if self._binary else header.count(b"\n")
        self._keys = _numbered(described, "FILTER|INFO|FORMAT", {"PASS": 0})
        self._contigs = {n: contig for contig, n in _numbered(described, "contig", {}).items()}

    def chunks(self) -> Iterator[Chunk]:
        before, rest = self._header_lines, b""
        for piece in chain([self._buffer], self._pieces, [b"" if self._binary else b"\n"]):
            self._check_size(rest)
            text = b"".join([rest, piece, bytes(PADDING)])
            data = np.frombuffer(text, np.uint8)
            if self._binary:
                records, end = whole_records(data[:-PADDING])
            else:
                records, end = int(np.count_nonzero(data == NEWLINE)), text.rfind(NEWLINE) + 1
            if records:
                yield Chunk(data[: end + PADDING], records, before)
            before, rest = before + records, text[end:-PADDING]
        if rest:
            raise AllelicError(f"{self.name} is truncated: it ends inside record {before + 1:,}")

    def decode(self, chunk: Chunk, members: Members) -> tuple[pl.DataFrame, Decoded]:
        """A chunk's sites, as ``SITE_COLUMNS``, and what each group shows at them."""
        try:
            decoded = decode(
                chunk.data, chunk.records, members, self._keys if self._binary else None
            )
        except RecordError as error:
            earlier = chunk.data[: error.at]
            if self._binary:
                where = f"record {chunk.before + whole_records(earlier)[0] + 1:,}"
            else:
                where = f"line {chunk.before + np.count_nonzero(earlier == NEWLINE) + 1:,}"
            sample = self.samples[error.sample] if self.samples else ""
            problem = _PROBLEMS[error.problem].format(sample=sample, samples=len(self.samples))
            raise AllelicError(f"{self.name}, {where}: {problem}") from None
        return self._sites(decoded), decoded

    def _sites(self, decoded: Decoded) -> pl.DataFrame:
        schema = dict(list(SITE_COLUMNS.items())[2 if self._binary else 0 :])
        # Under a header line, no label can be mistaken for a compressed file's signature.
        text = "\t".join(schema).encode() + b"\n" + decoded.labels
        sites = pl.read_csv(
            text, separator="\t", quote_char=None, schema=schema, encoding="utf8-lossy"
        )
        if self._binary:
            numbers, rows = np.unique(decoded.places[:, 0], return_inverse=True)
            if not all(number in self._contigs for number in numbers):
                raise AllelicError(f"{self.name} has records on a contig that its header lacks")
            contigs = pl.Series([self._contigs[number] for number in numbers]).gather(rows)
            sites = sites.with_columns(chrom=contigs, pos=decoded.places[:, 1])
        return sites.select(SITE_COLUMNS.names()).with_columns(pl.col("alt").fill_null("."))

    def _check_size(self, unfinished: bytes) -> None:
        if len(unfinished) > MAX_RECORD:
            raise AllelicError(f"{self.name} has a header or record of over {MAX_RECORD >> 20} MB")

    def _read_more(self) -> bool:
        self._check_size(self._buffer)
        piece = next(self._pieces, None)
        self._buffer += piece or b""
        return piece is not None

    def _vcf_header(self) -> bytes:
        self._buffer = self._buffer.removeprefix(codecs.BOM_UTF8)
        while not (last_line := _HEADER_END.search(self._buffer)):
            if not self._read_more():
                return self._take(len(self._buffer))
        return self._take(last_line.end())

    def _bcf_header(self) -> bytes:
        length = int.from_bytes(self._take(_BCF_TEXT_AT)[-4:], "little")
        while len(self._buffer) < length:
            if not self._read_more():
                raise AllelicError(f"{self.name} is truncated: it ends inside its header")
        return self._take(length)

    def _take(self, size: int) -> bytes:
        taken, self._buffer = self._buffer[:size], self._buffer[size:]
        return taken


def _numbered(lines: list[str], kinds: str, numbers: dict[str, int]) -> dict[str, int]:
    """BCF's dictionary of the IDs in header lines of some kinds: by IDX, or else in order."""
    for line in lines:
        if described := re.match(rf"##(?:{kinds})=<(?:.*?,)??ID=([^,>]+)", line):
            index = re.search(r",IDX=(\d{1,9})>\s*$", line)
            numbers.setdefault(described[1], int(index[1]) if index else len(numbers))
    return numbers
