"""Variants with a neutral spectrum of frequencies, and the samples that carry them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from allelic.simulate.genome import BASES, Bytes, Genome, Ints, random_bases

TRANSITIONS = dict(zip(b"ACGT", b"GTAC", strict=True))
COMPLEMENTS = bytes.maketrans(b"ACGT", b"TGCA")
TRANSITION_SHARE = 2 / 3
REPEAT_SHARE = 0.6  # of indels
SECOND_ALLELE_SHARE = 0.3  # of indels in repeats
LONGEST_INDEL, LONGEST_COMPLEX = 50, 25
CONTIG_MARGIN = 10


class Site(NamedTuple):
    position: int  # in the whole genome
    alleles: tuple[bytes, ...]  # REF first, left-aligned


class Cohort(NamedTuple):
    sites: list[Site]
    frequencies: NDArray[np.float64]  # [sites]: of all the ALT alleles, before drift and sampling
    genotypes: Bytes  # [sites, samples, ploidy]


class Edits(NamedTuple):
    """The sites as arrays. Allele ``a`` of site ``s`` is ``text[ends[k - 1]:ends[k]]``, where
    ``k = first[s] + a``."""

    positions: Ints  # with one more, past the genome
    first: Ints
    ends: Ints
    text: Bytes


def as_edits(sites: list[Site]) -> Edits:
    alleles = [allele for site in sites for allele in site.alleles]
    return Edits(
        np.array([site.position for site in sites] + [np.iinfo(np.int64).max]),
        np.cumsum([1] + [len(site.alleles) for site in sites]),
        np.cumsum([0, *map(len, alleles)]),
        np.frombuffer(b"".join(alleles), np.uint8),
    )


def random_cohort(
    rng: np.random.Generator,
    genome: Genome,
    *,
    population: Ints,
    ploidy: int,
    heterozygosity: float,
    indel_share: float,
    complex_share: float,
    inbreeding: float,
    fst: float,
) -> Cohort:
    """``population`` is each sample's population, counted from 0."""
    # With density θ/x of sites at frequency x, two copies differ at a share θ of the bases.
    rarest = 1 / (10 * len(population) * ploidy)
    count = rng.poisson(heterozygosity * len(genome.bases) * -np.log(rarest))
    frequencies = rarest ** rng.random(count)
    local = frequencies[:, None]
    if population.any() and fst:  # the Balding-Nichols model
        size, shape = (1 - fst) / fst, (count, population.max() + 1)
        local = rng.beta(local * size, (1 - local) * size, shape)[:, population]
    carried = rng.random((count, len(population), ploidy), np.float32) < local[:, :, None]
    seen = carried.any(axis=(1, 2))
    replaced = round(complex_share * seen.sum())
    simple = random_sites(rng, genome, seen.sum() - replaced, indel_share)
    sites = list(apart(genome, sorted([*simple, *_complex_sites(rng, genome, replaced)])))
    genotypes = carried[seen][: len(sites)].astype(np.uint8)
    for site, genotype in zip(sites, genotypes, strict=True):
        if len(site.alleles) > 2:
            genotype *= rng.integers(1, 3, genotype.shape, np.uint8)
    by_descent = rng.random(genotypes.shape[:2]) < inbreeding
    genotypes[by_descent] = genotypes[by_descent][:, :1]
    return Cohort(sites, frequencies[seen][: len(sites)], genotypes)


def trimmed(alleles: list[bytes]) -> list[bytes]:
    """Alleles without the bases at their end that they all share."""
    while min(map(len, alleles)) > 1 and len({allele[-1] for allele in alleles}) == 1:
        alleles = [allele[:-1] for allele in alleles]
    return alleles


def random_snvs(rng: np.random.Generator, bases: bytes, positions: Ints) -> Iterator[Site]:
    for position in positions.tolist():
        ref = bases[position]
        transversions = [base for base in BASES.tolist() if base not in (ref, TRANSITIONS[ref])]
        draw = rng.random()
        alt = TRANSITIONS[ref] if draw < TRANSITION_SHARE else transversions[int(draw * 6) % 2]
        yield Site(position, (bytes([ref]), bytes([alt])))


def random_sites(
    rng: np.random.Generator, genome: Genome, count: int, indel_share: float
) -> Iterator[Site]:
    bases, indels = genome.bases.tobytes(), rng.binomial(count, indel_share)
    repeats = np.flatnonzero(genome.tract[1:] >= 8) + 1
    slipped = min(rng.binomial(indels, REPEAT_SHARE), len(repeats))
    yield from random_snvs(rng, bases, rng.integers(0, len(bases), count - indels))
    for start in rng.choice(repeats, slipped, replace=False).tolist():
        unit = bases[start : start + int(genome.period[start])]
        most = int(genome.tract[start]) // len(unit) - 1
        alts = 1 + (rng.random() < SECOND_ALLELE_SHARE)
        changes = set(np.minimum(rng.geometric(0.55, alts), most) * rng.choice([-1, 1], alts))
        lost = max(0, -min(changes))
        tails = [unit * (lost + change) for change in (0, *sorted(changes))]
        yield _left_aligned(bases, start, tails)
    for start in rng.integers(1, len(bases), indels - slipped).tolist():
        size = min(int(rng.zipf(1.7)), LONGEST_INDEL)
        inserted, deleted = random_bases(rng, size).tobytes(), bases[start : start + size]
        yield _left_aligned(bases, start, [b"", inserted] if rng.random() < 0.5 else [deleted, b""])


def _complex_sites(rng: np.random.Generator, genome: Genome, count: int) -> Iterator[Site]:
    """Multi-base substitutions, inversions and deletion-insertions, a third of each."""
    bases = genome.bases.tobytes()
    for index in range(count):
        start, size, other_size = rng.integers(2, [len(bases), LONGEST_COMPLEX, LONGEST_COMPLEX])
        ref = bases[start : start + size]
        alt = random_bases(rng, other_size if index % 3 else size).tobytes()
        alt = ref.translate(COMPLEMENTS)[::-1] if index % 3 == 2 else alt
        if ref[0] != alt[0] and ref[-1] != alt[-1]:
            yield Site(int(start), (ref, alt))


def _left_aligned(bases: bytes, start: int, tails: list[bytes]) -> Site:
    """An indel whose alleles are ``tails`` at ``start``, moved left and given its anchor base."""
    while True:
        start -= 1
        tails = [bases[start : start + 1] + tail for tail in tails]
        if start == 0 or len({tail[-1] for tail in tails}) > 1:
            return Site(start, tuple(tails))
        tails = [tail[:-1] for tail in tails]


def apart(genome: Genome, sites: list[Site]) -> Iterator[Site]:
    """The sites that overlap no earlier one and keep clear of their contig's ends."""
    free = 0
    contigs = genome.contig_of(np.array([site.position for site in sites], np.int64))
    for site, contig in zip(sites, contigs, strict=True):
        end = site.position + len(site.alleles[0])
        first, last = genome.bounds[contig : contig + 2]
        if max(free, first + CONTIG_MARGIN) <= site.position and end + CONTIG_MARGIN <= last:
            free = end
            yield site
