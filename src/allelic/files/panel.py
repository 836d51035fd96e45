"""The sites that ``--sites`` asks for: the first five columns of a VCF or BCF."""

import re
import zlib
from array import array
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

from allelic.errors import AllelicError
from allelic.files.lines import Lines
from allelic.files.output import StrPath
from allelic.files.regions import unknown_contig
from allelic.files.text import TAB
from allelic.files.variant_stream import pieces
from allelic.files.vcf import is_vcf
from allelic.jit.compiled import Array
from allelic.reads.bgzf import bytes_at, check_not_truncated
from allelic.reads.records import N
from allelic.reads.reference import CODES, Reference
from allelic.reads.spans import CONTIG_SHIFT, POSITION_MASK, merged

MOST_SITE_ALLELES = 200
_HEAD = 1 << 12
_BCF_MAGIC = b"BCF\2"
_SITE = re.compile(rb"(?!#)(\S+)\t(\d{1,18})\t([^\t]+\t[A-Za-z]+\t\S+)(?:\t|\r?$)")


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

    def wrong_build(self, key: int, reference: Reference) -> AllelicError:
        return AllelicError(
            f"REF at {reference.contigs[key >> CONTIG_SHIFT]}:{(key & POSITION_MASK) + 1} in "
            f"{self.name} differs from {reference.name}: they are probably different builds"
        )

    def plain_snvs(self) -> tuple[Array, Array, Array]:
        """Which sites change one base to one other, as most do, and the codes of those two."""
        _, ends, text = self.sites
        tail = text[ends[:, None] - np.arange(4, 0, -1)]  # such as "\tA\tG"
        refs, alts = np.frombuffer(CODES, np.uint8)[tail[:, 1::2].T]
        return (tail[:, ::2] == TAB).all(axis=1) & (alts != N) & (alts != refs), refs, alts

    def single_bases(self) -> tuple[Array, Array]:
        """For each site, the code of REF's first base, and the union of its SNVs' codes."""
        is_plain, refs, alts = self.plain_snvs()
        for site in np.flatnonzero(~is_plain).tolist():
            _, ref, others = self.columns(site).upper().split(b"\t")
            snvs = {CODES[alt[0]] for alt in others.split(b",") if alt and alt[1:] == ref[1:]}
            refs[site], alts[site] = CODES[ref[0]], sum(snvs - {N})
        return refs, alts


def holds_variants(path: StrPath) -> bool:
    """Whether a file is VCF or BCF. A pipe cannot be looked into, and is taken to be VCF."""
    if is_vcf(path) or not Path(path).is_file():
        return True
    return _start(path).startswith((b"##fileformat=VCF", b"#CHROM\tPOS\tID", _BCF_MAGIC))


def read_panel(path: StrPath, reference: Reference, regions: Array | None) -> Panel:
    """With regions, sites on contigs that the run lacks are left out; without, they are refused."""
    keys, ends, text = array("q"), array("q"), bytearray()
    numbers, lengths = reference.numbers, reference.lengths.tolist()
    is_bcf = Path(path).is_file() and _start(path).startswith(_BCF_MAGIC)
    for name, position, columns in _bcf_sites(path) if is_bcf else _vcf_sites(path):
        if (contig := numbers.get(name)) is None:
            if regions is None:
                raise unknown_contig(str(path), name, reference)
            continue
        if not 0 < position <= lengths[contig]:
            raise AllelicError(f"{path}: the site at {name}:{position} lies outside its contig")
        if columns.count(b",") + 2 > MOST_SITE_ALLELES:
            raise AllelicError(
                f"{path}: {name}:{position} is past the limit of {MOST_SITE_ALLELES} alleles"
            )
        text += columns
        keys.append((contig << CONTIG_SHIFT) + position - 1)
        ends.append(len(text))
    sites = Lines(np.array(keys, np.int64), np.array(ends, np.int64), np.frombuffer(text, np.uint8))
    if not len(keys):
        raise AllelicError(f"{path} holds no site on the contigs of the reads")
    return Panel(str(path), sites.take(sites.keys.argsort(kind="stable")))


def _start(path: StrPath) -> bytes:
    """A file's first bytes, inflated if need be."""
    start = bytes_at(Path(path), 0, _HEAD)
    with suppress(zlib.error):
        start = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(start, _HEAD)
    return start.removeprefix(BOM_UTF8)


def _vcf_sites(path: StrPath) -> Iterator[tuple[str, int, bytes]]:
    """Each record's contig, position, and its ID, REF and ALT columns."""
    number, rest = 0, b""
    with Path(path).open("rb") as file:
        for piece in chain(pieces(file, str(path), map), [b"\n"]):
            *lines, rest = (rest + piece).split(b"\n")
            for line in lines:
                number += 1
                if site := _SITE.match(line):
                    yield site[1].decode(errors="replace"), int(site[2]), site[3]
                elif line.strip() and not line.removeprefix(BOM_UTF8).startswith(b"#"):
                    raise AllelicError(
                        f"line {number:,} of {path} is not a VCF record: expected CHROM, POS, ID, "
                        "REF and ALT, with tabs between"
                    )


def _bcf_sites(path: StrPath) -> Iterator[tuple[str, int, bytes]]:
    check_not_truncated(str(path), Path(path))
    try:
        with pysam.VariantFile(str(Path(path).absolute()), drop_samples=True) as records:
            for record in records:
                columns = record.id or ".", record.ref or "N", ",".join(record.alts or ".")
                yield record.chrom, record.pos, "\t".join(columns).encode()
    except (OSError, ValueError, NotImplementedError, IndexError) as error:
        raise AllelicError(f"{path} is a damaged BCF") from error
