"""The sites that ``--sites`` asks for: the first five columns of a VCF or BCF."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from allelic.errors import AllelicError
from allelic.files.lines import Lines
from allelic.files.output import StrPath
from allelic.files.regions import unknown_contig
from allelic.files.text import NEWLINE, TAB
from allelic.files.variant_batches import Variants
from allelic.files.variants import VariantReader
from allelic.files.vcf import is_vcf
from allelic.jit.compiled import Array
from allelic.reads.records import N
from allelic.reads.reference import CODES, Reference
from allelic.reads.spans import CONTIG_SHIFT, POSITION_MASK, merged

MOST_SITE_ALLELES = 200
_BAD_LABEL = re.compile(rb"^(?![^\t]+\t[A-Za-z]+\t\S+$|\Z)", re.MULTILINE)


class Panel(NamedTuple):
    name: str
    sites: Lines  # the ID, REF and ALT columns of each site, by key
    symbolic_ends: Array  # each site's END if it has an allele such as <DEL>, and otherwise 0
    symbols: tuple[str, ...]  # the header's definitions of such alleles

    def spans(self) -> Array:
        return merged(np.column_stack([self.sites.keys, self.sites.keys + 1]))

    def between(self, start: int, end: int) -> "Panel":
        first, last = self.sites.keys.searchsorted([start, end])
        low, high = (self.sites.ends[at - 1] if at else 0 for at in (first, last))
        keys, ends, text = self.sites
        sites = Lines(keys[first:last], ends[first:last] - low, text[low:high])
        return self._replace(sites=sites, symbolic_ends=self.symbolic_ends[first:last])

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
    return VariantReader(path).header.startswith(("##fileformat=VCF", "#CHROM\tPOS\tID"))


def read_panel(path: StrPath, reference: Reference, regions: Array | None) -> Panel:
    """With regions, sites on contigs that the run lacks are left out; without, they are refused."""
    reader = VariantReader(path)
    chunks = [_sites(reader, decode(), reference, regions is None) for decode in reader.chunks()]
    parts = [lines for lines, _ in chunks]
    if not any(len(part.keys) for part in parts):
        raise AllelicError(f"{path} holds no site on the contigs of the reads")
    sites, symbolic_ends = Lines.joined(parts), np.hstack([each for _, each in chunks])
    order = sites.keys.argsort(kind="stable")
    symbols = tuple(re.findall(r"^##(ALT=<.*>)", reader.header, re.MULTILINE))
    return Panel(str(path), sites.take(order), symbolic_ends[order], symbols)


def _sites(
    reader: VariantReader, variants: Variants, reference: Reference, whole: bool
) -> tuple[Lines, Array]:
    sites, names, labels, _ = variants
    if whole and (unknown := [name for name in names if name not in reference.numbers]):
        raise unknown_contig(reader.name, unknown[0], reference)
    if bad := _BAD_LABEL.search(labels.data):
        number = sites["number"][sites["label_end"].searchsorted(bad.start(), "right")]
        raise reader.error(number, "expected an ID, bases as REF, and ALT, with tabs between")
    contigs = np.array([reference.numbers.get(name, -1) for name in names], np.int64)[
        sites["contig"]
    ]
    positions, is_known = sites["position"], contigs >= 0
    for is_wrong, problem in (
        ((positions < 1) | (positions > reference.lengths[contigs]), "lies outside its contig"),
        (sites["alleles"] > MOST_SITE_ALLELES, f"is past the limit of {MOST_SITE_ALLELES} alleles"),
    ):
        for site in sites[is_wrong & is_known][:1]:
            place = f"{names[site['contig']]}:{site['position']}"
            raise reader.error(site["number"], f"the site at {place} {problem}")
    keys, ends = (
        (contigs << CONTIG_SHIFT) + positions - 1,
        sites["label_end"] - np.arange(len(sites)) - 1,
    )
    symbolic = sites["label_end"].searchsorted(np.flatnonzero(labels == ord("<")), "right")
    symbolic_ends = np.zeros(len(sites), np.int32)
    symbolic_ends[symbolic] = (positions + sites["length"] - 1)[symbolic]
    lines = Lines(keys, ends, labels[labels != NEWLINE]).take(np.flatnonzero(is_known))
    return lines, symbolic_ends[is_known]
