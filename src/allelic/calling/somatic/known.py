"""The frequencies that a population's VCF gives a run's alleles."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np
import polars as pl

from allelic.calling.somatic.alleles import Shown
from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.files.regions import unknown_contig
from allelic.files.text import NEWLINE
from allelic.files.variants import VariantReader
from allelic.jit.compiled import Array
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT

_UNSTATED = 0.05  # for a list without INFO/AF, which is taken to hold common alleles
_RAREST = 1e-7  # a listed allele has been seen at least once
_COLUMNS = dict.fromkeys(("CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"), pl.String)
_EMPTY_ROW = b"\t" * (len(_COLUMNS) - 1) + b"\n"  # Polars counts the columns of its first


def check_population(path: StrPath, reference: Reference) -> None:
    """Refuse a file that cannot serve before the long work, unless it can be read only once."""
    if not Path(path).is_fifo():
        next(_tables(path, reference))


def population_frequencies(path: StrPath, shown: Shown, reference: Reference) -> Array:
    """By row, or 0 for an allele that is not listed. It takes one pass, and so needs no index."""
    keys, ends, text = shown.labels
    labels = np.insert(text, ends, NEWLINE).tobytes().decode().splitlines()
    frequencies = np.zeros(len(keys))
    for table in _tables(path, reference):
        places = keys.searchsorted(table["key"].to_numpy()).clip(max=len(keys) - 1)
        for key, label, frequency in _alleles(table.filter(table["key"] == keys[places]), path):
            for row in range(*keys.searchsorted([key, key + 1])):
                if labels[row] == label:
                    frequencies[row] = max(frequencies[row], frequency)
    return frequencies


def _tables(path: StrPath, reference: Reference) -> Iterator[pl.DataFrame]:
    """The records on the run's contigs, with their keys, a few megabytes at a time."""
    reader, is_first = VariantReader(path), True
    if not reader.header.startswith("##fileformat=VCF"):
        raise AllelicError(f"{path} is not a VCF or BCF: it does not start with ##fileformat=VCF")
    for lines in reader.lines():
        table = pl.read_csv(
            _EMPTY_ROW + lines,
            has_header=False,
            separator="\t",
            comment_prefix="#",
            quote_char=None,
            schema=_COLUMNS,
            truncate_ragged_lines=True,
            encoding="utf8-lossy",
        ).filter(pl.col("CHROM").str.strip_chars() != "")
        positions = table["POS"].cast(pl.Int64, strict=False)
        is_bad = positions.is_null() | table["REF"].is_null() | table["ALT"].is_null()
        for start in table.filter(is_bad).select("CHROM", "POS").head(1).rows():
            raise AllelicError(f"{path}: the line that starts with {start} is not a VCF record")
        if table.height:
            if is_first:
                _check_names(table["CHROM"][0], reader.name, reference)
            origins = {
                name: reference.numbers[name] << CONTIG_SHIFT
                for name in table["CHROM"].unique()
                if name in reference.numbers
            }
            keys = table["CHROM"].replace_strict(origins, default=None, return_dtype=pl.Int64)
            yield table.with_columns(key=keys + positions - 1).drop_nulls("key")
            is_first = False
    if is_first:
        raise AllelicError(f"{path} lists no alleles, in lines that end with LF or CRLF")


def _check_names(contig: str, name: str, reference: Reference) -> None:
    if contig.startswith("chr") not in {each.startswith("chr") for each in reference.contigs}:
        raise unknown_contig(name, contig, reference)


def _alleles(records: pl.DataFrame, path: StrPath) -> Iterator[tuple[int, str, float]]:
    """Each ALT's key, its label as the run would spell it, and its frequency."""
    stated = pl.col("INFO").str.extract(r"(?:^|;)AF=([^;\s]*)").fill_null(".")
    for key, ref, alts, texts in records.select("key", "REF", "ALT", stated).iter_rows():
        for alt, text in zip_longest(alts.strip().split(","), texts.split(","), fillvalue="."):
            yield key, _label(ref.upper(), alt.upper()), _frequency(text, path)


def _frequency(text: str, path: StrPath) -> float:
    try:
        return _UNSTATED if text == "." else min(max(_RAREST, float(text)), 1 - _RAREST)
    except ValueError:
        raise AllelicError(f"{path} has an INFO/AF of {text!r}, which is not a number") from None


def _label(ref: str, alt: str) -> str:
    """Without the end that another allele of the record needed."""
    while min(len(ref), len(alt)) > 1 and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    return f".\t{ref}\t{alt}"
