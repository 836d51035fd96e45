"""Genotyping a panel's sites: its alleles join the candidates, whatever the reads say."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from allelic.calling.discovery.alleles import ALLELE, LONGEST_INDEL, Alleles
from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.haplotypes import Haplotypes
from allelic.calling.discovery.loci import Loci
from allelic.calling.discovery.proposals import complete, merged, shared_prefix
from allelic.calling.inference import Inference
from allelic.calling.output.sites import NO_ALLELE, NO_LOCUS, SITE, Sites
from allelic.errors import AllelicError
from allelic.files.panel import Panel
from allelic.files.text import COMMA
from allelic.jit.compiled import Array, row_type
from allelic.reads.batch import GRAIN, PADDING, Batch
from allelic.reads.records import DELETE, INSERT, Codes, N
from allelic.reads.reference import CODES, Reference
from allelic.reads.scan import SUBSTITUTE

_MOST_GENOTYPES = 25_000  # of one site, which bounds a line's length: 200 alleles in a diploid
_LONGEST_IN_PIECES = 50  # a longer deletion-insertion is kept whole, as assembly proposes it
_NEVER = -1  # the mask of an allele that cannot be genotyped, such as <DEL>

# A panel's allele is one or more simple ones: an MNP is several substitutions.
_PART = row_type(site="i8", allele="i8", position="i8", kind="i8", length="i8", base="i8")


@dataclass(frozen=True)
class PlacedPanel:
    panel: Panel
    rows: Array  # SITE rows, as far as they are known without the loci
    parts: Array  # _PART rows, by site
    alleles: Alleles  # the ALLELE row of each part
    pool: Codes

    @property
    def counts(self) -> Array:
        """Each site's alleles, the reference included."""
        return np.asarray(self.rows["alleles"])

    def added_to(self, candidates: Candidates) -> Candidates:
        alleles, pool = merged(candidates.alleles, candidates.pool, self.alleles, self.pool)
        return candidates._replace(alleles=alleles, pool=pool)

    def _resolve(self, candidates: Candidates, loci: Loci) -> tuple[Array, Array, Array]:
        """Each site's locus or -1, where its alleles start among the masks, and the masks."""
        index = candidates.alleles["key"].searchsorted(self.alleles["key"])
        firsts, sizes = np.r_[loci["first_allele"], 0], np.r_[loci["alleles"], 0]
        locus = firsts[:-1].searchsorted(index, "right") - 1
        bit = index - firsts[locus]
        locus[bit >= sizes[locus]] = -1
        of_site = np.full(len(self.counts), -1)
        np.maximum.at(of_site, self.parts["site"], locus)
        here = (locus >= 0) & (locus == of_site[self.parts["site"]])
        first = self.counts.cumsum() - self.counts
        masks = np.zeros(self.counts.sum(), np.int64)
        np.bitwise_or.at(
            masks, (first[self.parts["site"]] + self.parts["allele"])[here], 1 << bit[here]
        )
        masks[masks == 0] = _NEVER
        masks[first] = 0
        return of_site, first, masks

    def haplotypes(self, candidates: Candidates, loci: Loci) -> Haplotypes:
        of_site, _, masks = self._resolve(candidates, loci)
        locus = of_site.repeat(self.counts)[masks > 0]
        order = locus.argsort(kind="stable")
        return Haplotypes(
            masks[masks > 0][order], locus[order].searchsorted(np.arange(len(loci) + 1))
        )

    def sites(self, inference: Inference) -> Sites:
        """A haplotype with none of a site's alleles counts as REF."""
        loci = inference.likelihoods.of.loci
        of_site, first, masks = self._resolve(inference.candidates, loci)
        rows = self.rows.copy()
        rows["locus"], rows["first_allele"] = of_site, first
        if len(loci):  # a site whose only ALT is * has no allele that would place it
            around = (loci["start"].searchsorted(rows["position"], "right") - 1).clip(0)
            inside = (loci["start"][around] <= rows["position"]) & (
                rows["position"] < loci["end"][around]
            )
            lone = (of_site == NO_LOCUS) & (rows["deleted"] != NO_ALLELE) & inside
            rows["locus"][lone] = around[lone]
            rows["bits"] = np.bitwise_or.reduceat(masks.clip(0), first) if len(rows) else 0
        return Sites(rows, masks, self.panel.sites, requested=True)


def check_size(panel: Panel, ploidy: int) -> None:
    """Refuse a site whose genotypes are too many to list."""
    _, ends, text = panel.sites
    commas = np.bincount(ends.searchsorted(np.flatnonzero(text == COMMA), "right"), minlength=1)
    if math.comb(commas.max() + 1 + ploidy, ploidy) > _MOST_GENOTYPES:
        raise AllelicError(
            f"a site of {panel.name} has {commas.max() + 2} alleles, which at ploidy {ploidy} is "
            f"past the limit of {_MOST_GENOTYPES:,} genotypes; split it with: bcftools norm -m-"
        )


def place_panel(panel: Panel, batch: Batch, reference: Reference) -> PlacedPanel:
    """Break the alleles of the sites that are near reads into simple ones, and check their REF."""
    keys, positions = panel.sites.keys, batch.positions_of(panel.sites.keys)
    near_reads, (is_snv, refs, alts) = _near_reads(batch, positions), panel.plain_snvs()
    snvs = np.flatnonzero(is_snv & near_reads)
    wrong = snvs[_differ(refs[snvs], batch.reference[positions[snvs]])].tolist()
    parts = np.zeros(len(snvs), _PART)
    parts["site"], parts["position"], parts["base"] = snvs, positions[snvs], alts[snvs]
    parts["allele"], parts["kind"], parts["length"] = 1, SUBSTITUTE, 1

    rows = np.zeros(len(keys), SITE)
    rows["position"], rows["alleles"], rows["deleted"] = positions * near_reads, 2, NO_ALLELE
    rows["end"] = panel.symbolic_ends
    pool, other_parts = bytearray(), []
    for site in np.flatnonzero(~is_snv).tolist():
        _, ref, alt_column = panel.columns(site).split(b"\t")
        others = [] if alt_column == b"." else alt_column.split(b",")
        rows["alleles"][site] = 1 + len(others)
        if b"*" in others:
            rows["deleted"][site] = 1 + others.index(b"*")
        if not near_reads[site] or len(ref) > LONGEST_INDEL + 1:
            continue
        codes, position = ref.translate(CODES), int(positions[site])
        if _differ(np.frombuffer(codes, np.uint8), batch.reference[position:][: len(ref)]).any():
            wrong.append(site)
        for number, alt in enumerate(others, 1):
            split = _split(position, codes, alt.translate(CODES), pool)
            other_parts += [(site, number, *part) for part in split]
    if wrong:
        raise panel.wrong_build(keys[min(wrong)], reference)

    parts = np.concatenate([parts, np.array(other_parts, _PART)])
    alleles, bases = np.zeros(len(parts), ALLELE), np.frombuffer(pool, np.uint8)
    for name in ("position", "kind", "length"):
        alleles[name] = parts[name]
    alleles["base"] = parts["base"] * (parts["kind"] == SUBSTITUTE)
    alleles["inserted"] = parts["base"]
    # The two halves of a deletion-insertion share a position, and must not slide apart.
    places = parts[["site", "allele", "position"]]
    is_half = np.zeros(len(parts) + 1, np.bool_)
    is_half[1:-1] = (places[1:] == places[:-1]) & (parts["kind"][:-1] == INSERT)
    leftmost = parts["position"] * (is_half[1:] | is_half[:-1])
    usable = complete(alleles, batch.reference, bases, leftmost)
    return PlacedPanel(panel, rows, parts[usable], alleles[usable], bases)


def _near_reads(batch: Batch, positions: Array) -> Array:
    """Whether each position is clear of its island's padding, which kernels need to look into."""
    island = batch.island_starts[1:-1].searchsorted(positions, "right")
    start, end = batch.island_starts[island], batch.island_starts[island + 1]
    near: Array = np.minimum(positions - start, end - positions) >= PADDING - GRAIN
    return near


def _differ(claimed: Array, actual: Array) -> Array:
    differ: Array = (claimed != actual) & (claimed != N) & (actual != N)
    return differ


def _split(
    position: int, ref: bytes, alt: bytes, pool: bytearray
) -> Iterator[tuple[int, int, int, int]]:
    """An allele's parts: position, kind, length, and the base or a place in the pool."""
    if N in alt or len(alt) > LONGEST_INDEL + 1:
        return
    while ref and alt and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    lead = shared_prefix(ref, alt)
    if (
        len(ref) != len(alt)
        and min(len(ref), len(alt)) > lead
        and max(len(ref), len(alt)) > _LONGEST_IN_PIECES
    ):
        yield position + lead - 1, INSERT, len(alt) - lead, len(pool)
        yield position + lead - 1, DELETE, len(ref) - lead, 0
        pool += alt[lead:]
        return
    paired = min(len(ref), len(alt))
    yield from (
        (position + at, SUBSTITUTE, 1, alt[at]) for at in range(paired) if ref[at] != alt[at]
    )
    if len(ref) > paired:
        yield position + paired - 1, DELETE, len(ref) - paired, 0
    if len(alt) > paired:
        yield position + paired - 1, INSERT, len(alt) - paired, len(pool)
        pool += alt[paired:]
