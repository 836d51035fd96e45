"""The frequencies that a population's VCF gives a run's alleles."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pysam.bcftools
from pysam.utils import SamtoolsError

from allelic.calling.somatic.alleles import Shown
from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.files.regions import unknown_contig
from allelic.files.variants import VariantReader
from allelic.jit.compiled import Array
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT, POSITION_MASK

_UNSTATED = 0.05  # for a list without INFO/AF, which is taken to hold common alleles
_RAREST = 1e-7  # a listed allele has been seen at least once


def check_population(path: StrPath, reference: Reference) -> None:
    """Refuse, before the long work, a file that is no VCF or that names the contigs otherwise."""
    reader = VariantReader(path)
    if not reader.header.startswith("##fileformat=VCF"):
        raise AllelicError(f"{path} is not a VCF or BCF: it does not start with ##fileformat=VCF")
    names = next((decode().contigs for decode in reader.chunks()), None)
    if not names:
        raise AllelicError(f"{path} lists no alleles")
    if {name.startswith("chr") for name in names}.isdisjoint(
        name.startswith("chr") for name in reference.contigs
    ):
        raise unknown_contig(reader.name, names[0], reference)


def population_frequencies(path: StrPath, shown: Shown, reference: Reference) -> Array:
    """By row, or 0 for an allele that is not listed."""
    keys, labels = shown.rows["key"].tolist(), shown.labels.text.tobytes().decode()
    ends = shown.labels.ends.tolist()
    places = [f"{reference.contigs[k >> CONTIG_SHIFT]}\t{(k & POSITION_MASK) + 1}" for k in keys]
    rows = {
        (place, *labels[start:end].split("\t")[1:]): row
        for row, (place, start, end) in enumerate(zip(places, [0, *ends], ends, strict=False))
    }
    frequencies = np.zeros(len(keys))
    for line in _records_at(path, places):
        place, ref, alts, stated = line.rstrip("\n").rsplit("\t", 3)
        for alt, text in zip_longest(alts.split(","), stated.split(","), fillvalue="."):
            if (row := rows.get((place, *_trimmed(ref.upper(), alt.upper())))) is not None:
                frequencies[row] = _frequency(text, path)
    return frequencies


def _records_at(path: StrPath, places: Sequence[str]) -> Iterator[str]:
    """By one pass through the file, which needs no index."""
    with tempfile.TemporaryDirectory(prefix=".allelic-") as scratch:
        wanted, listed = Path(scratch, "wanted.tsv"), Path(scratch, "listed.tsv")
        wanted.write_text("".join(f"{place}\n" for place in places))
        options = "-u", "-T", str(wanted), "-f", r"%CHROM\t%POS\t%REF\t%ALT\t%INFO/AF\n"
        try:
            pysam.bcftools.query(
                *options, "-o", str(listed), "--", os.fspath(path), catch_stdout=False
            )
        except SamtoolsError as error:
            raise AllelicError(f"{path} is truncated, or has a malformed record") from error
        with listed.open(errors="replace") as lines:
            yield from lines


def _frequency(text: str, path: StrPath) -> float:
    try:
        return _UNSTATED if text == "." else min(max(_RAREST, float(text)), 1 - _RAREST)
    except ValueError:
        raise AllelicError(f"{path} has an INFO/AF of {text!r}, which is not a number") from None


def _trimmed(ref: str, alt: str) -> tuple[str, str]:
    """Without the end that another allele of the record needed."""
    while min(len(ref), len(alt)) > 1 and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    return ref, alt
