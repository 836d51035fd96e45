"""The sites that ``--sites`` asks for: the first five columns of a VCF or BCF."""

import zlib
from array import array
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

from allelic.compiled import Array
from allelic.errors import AllelicError
from allelic.formats.lines import Lines
from allelic.formats.output import StrPath
from allelic.formats.text import TAB
from allelic.formats.vcf import is_vcf
from allelic.reads.records import N
from allelic.reads.reference import CODES, Reference
from allelic.reads.regions import unknown_contig
from allelic.reads.spans import CONTIG_SHIFT, merged

MOST_SITE_ALLELES = 200
_HEAD = 1 << 12


class Panel(NamedTuple):
    name: str
    sites: Lines  # the ID, REF and ALT columns of each site, by key

    def spans(self) -> Array:
        return merged(np.column_stack([self.sites.keys, self.sites.keys + 1]))

    def between(self, start: int, end: int) -> "Panel":
        first, last = self.sites.keys.searchsorted([start, end])
        low, high = (self.sites.ends[at - 1] if at else 0 for at in (first, last))
        keys, ends, text = self.sites
        return Panel(self.name, Lines(keys[first:last], ends[first:last] - low, text[low:high]))

    def columns(self, site: int) -> bytes:
        ends = self.sites.ends
        return self.sites.text[ends[site - 1] if site else 0 : ends[site]].tobytes()

    def single_bases(self) -> tuple[Array, Array]:
        """For each site, the code of REF's first base, and the union of its SNVs' codes."""
        _, ends, text = self.sites
        tail = text[ends[:, None] - np.arange(4, 0, -1)]  # most sites end in "\tA\tG"
        refs, alts = np.frombuffer(CODES, np.uint8)[tail[:, 1::2].T]
        alts[alts == N] = 0
        for site in np.flatnonzero((tail[:, ::2] != TAB).any(axis=1)).tolist():
            _, ref, others = self.columns(site).upper().split(b"\t")
            snvs = {CODES[alt[0]] for alt in others.split(b",") if alt and alt[1:] == ref[1:]}
            refs[site], alts[site] = CODES[ref[0]], sum(snvs - {N})
        return refs, alts


def holds_variants(path: StrPath) -> bool:
    """Whether a file is VCF or BCF. A pipe cannot be looked into, and is taken to be one."""
    if not Path(path).is_file():
        return True
    with Path(path).open("rb") as file:
        start = file.read(_HEAD)
    with suppress(zlib.error):
        start = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(start, _HEAD)
    return start.startswith((b"##fileformat=VCF", b"BCF")) or is_vcf(path)


def read_panel(path: StrPath, reference: Reference, regions: Array | None) -> Panel:
    """With regions, sites on contigs that the run lacks are left out; without, they are refused."""
    keys, ends, text = array("q"), array("q"), bytearray()
    numbers, lengths = reference.numbers, reference.lengths.tolist()
    try:
        with Path(path).open("rb") as file, pysam.VariantFile(file, drop_samples=True) as records:
            for record in records:
                contig, alleles = numbers.get(record.chrom), record.alleles or ()
                if contig is None and regions is None:
                    raise unknown_contig(str(path), record.chrom, reference)
                if contig is None:
                    continue
                if not 0 <= record.start < lengths[contig] or len(alleles) > MOST_SITE_ALLELES:
                    raise AllelicError(
                        f"{path}: the site at {record.chrom}:{record.pos} lies outside its contig, "
                        f"or is past the limit of {MOST_SITE_ALLELES} alleles"
                    )
                text += f"{record.id or '.'}\t{alleles[0]}\t{','.join(alleles[1:]) or '.'}".encode()
                keys.append((contig << CONTIG_SHIFT) + record.start)
                ends.append(len(text))
    except (OSError, ValueError, NotImplementedError, IndexError) as error:
        if getattr(error, "filename", None) == str(path):
            raise
        raise AllelicError(
            f"cannot read {path} as a VCF or BCF, after {len(keys):,} sites"
        ) from error
    sites = Lines(np.array(keys, np.int64), np.array(ends, np.int64), np.frombuffer(text, np.uint8))
    if not len(keys):
        raise AllelicError(f"{path} holds no site on the contigs of the reads")
    return Panel(str(path), sites.take(sites.keys.argsort(kind="stable")))
