"""The maximum-likelihood haplotype frequencies of one population."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.climb import Summit, climb
from allelic.phenotypes.haplotypes.growth import (
    MOST_PHASES,
    Extension,
    Stage,
    TooAmbiguousError,
    distinct,
)
from allelic.phenotypes.haplotypes.locus import Locus
from allelic.phenotypes.haplotypes.phases import Phases

FEWEST_COPIES = 1e-3  # a haplotype with fewer expected copies is absent
_ROUGH, _FINE = 1e-5, 1e-8  # the gains for each person at which a start, and the last fit, end
_STEPS_BETWEEN_LOCI = 6  # more would commit rare haplotypes to a phase too soon
_PHASES_PER_PERSON = 16  # all those of five loci; unlikely ones are dropped to stay within this
_FEWEST_PHASES, _MOST_PHASES = 400_000, MOST_PHASES // 3
_PROPOSALS = 100_000  # of haplotypes by ambiguous strands, at each locus
# By default, the starts fall with the square of a step's size, and are one at this size. The more
# people there are, the less of the frequency lies in the rare haplotypes that starts disagree on.
_SIZE_OF_ONE_START, _FEWEST_STARTS, _MOST_STARTS = 300_000, 2, 100
# The spread of the logarithm of the noise in a start, and of that which only breaks ties. On
# haplo.stats' hla.demo, a spread of 1 found higher maxima than one of 2.
_NOISE, _TIE_BREAK = 1.0, 0.1


class Effort(NamedTuple):
    starts: int | None
    rng: np.random.Generator


class Candidates(NamedTuple):
    """All the phases that the search chose from. The loci are in the order that it added them."""

    stage: Stage
    loci: Sequence[Locus]
    margins: list[Array]  # each locus's allele frequencies
    haplotypes: Array  # [haplotypes, loci]: the alleles of those at the maximum
    frequencies: Array
    given: Array  # the loci in the order that they were given


class Fit(NamedTuple):
    phases: Phases
    haplotypes: Array  # [haplotypes, loci]: their alleles, the commonest first
    summit: Summit
    log_likelihoods: list[float]  # the best after each start
    candidates: Candidates


class Margin(NamedTuple):
    """One locus on its own."""

    stage: Stage
    frequencies: Array  # of its alleles


def fit_margin(locus: Locus) -> Margin:
    even = np.full(len(locus.alleles), 1 / len(locus.alleles))
    extension = Extension(Stage.before_any_locus(locus), locus, even)
    stage = extension.with_haplotypes(np.arange(len(locus.alleles)))
    frequencies = climb(stage.phases, even, _FINE / 100).frequencies
    return Margin(stage, np.maximum(frequencies, 1e-12))


def fit_haplotypes(loci: Sequence[Locus], margins: Sequence[Margin], effort: Effort) -> Fit:
    # The vaguest loci come last, when the others have settled most phases.
    order = sorted(range(len(loci)), key=lambda at: _vagueness(margins[at].stage.phases))
    loci, alleles = [loci[at] for at in order], [margins[at].frequencies for at in order]
    for locus in loci:
        if locus.blocks.sizes()[locus.typing].sum() > MOST_PHASES:
            raise TooAmbiguousError(locus, f"{MOST_PHASES:,} phases")
    stage, haplotypes, guess = _grow(loci, alleles)
    summit, heights = _search(stage.phases, guess, effort)
    kept, given = _present(stage.phases, summit.frequencies), np.argsort(order)
    haplotypes, start = haplotypes[kept], summit.frequencies[kept]
    candidates = Candidates(stage, loci, alleles, haplotypes, start, given)
    phases = stage.phases.with_haplotypes(kept)
    with suppress(TooAmbiguousError):  # then the likely phases have to do
        phases, haplotypes, start = _all_phases(loci, alleles, haplotypes, start)
    summit = climb(phases, start, _FINE)
    kept = _present(phases, summit.frequencies)
    phases = phases.with_haplotypes(kept)
    summit = climb(phases, summit.frequencies[kept], _FINE)
    ranks = np.argsort(-summit.frequencies.round(12), kind="stable")
    return Fit(
        phases.reordered(ranks),
        haplotypes[kept][ranks][:, given],
        summit._replace(frequencies=summit.frequencies[ranks]),
        heights,
        candidates,
    )


def _vagueness(phases: Phases) -> float:
    """The genotypes that all the people's typings allow."""
    return float(
        phases.people @ phases.pairs.sums(phases.strands.sizes()[phases.pairs.items].prod(1))
    )


def _grow(loci: Sequence[Locus], margins: Sequence[Array]) -> tuple[Stage, Array, Array]:
    """The likely phases, their haplotypes, and a guess at the frequencies."""
    stage, guess = Stage.before_any_locus(loci[0]), np.ones(1)
    haplotypes = np.zeros((1, 0), np.int16)
    for locus, margin in zip(loci, margins, strict=True):
        if haplotypes.shape[1]:
            guess = _smoothed(stage.phases, guess)
            kept = _likely_phases(stage, guess, locus)
            if not kept.all():
                chances, kinds = stage.unlinked_chances(loci, margins), stage.phases.pairs
                coverage = stage.coverage * kinds.sums(chances * kept) / kinds.sums(chances)
                stage = stage.with_phases(kept)._replace(coverage=coverage)
        extension = Extension(stage, locus, margin)
        keys = extension.propose(guess, _PROPOSALS)
        parents, alleles = np.divmod(keys, len(locus.alleles))
        haplotypes = np.column_stack([haplotypes[parents], alleles.astype(np.int16)])
        guess = guess[parents] * margin[alleles]
        del parents, alleles
        stage = extension.with_haplotypes(keys, guess)
        del extension
    return stage, haplotypes, guess


def _smoothed(phases: Phases, guess: Array) -> Array:
    """Frequencies after a few steps, with room for haplotypes that the next locus may favour.

    The guess keeps the share that Good and Turing's rule gives to what has not been seen.
    """
    frequencies = guess
    for _ in range(_STEPS_BETWEEN_LOCI):
        frequencies, _ = phases.count_genes(frequencies)
    genes = 2 * phases.people.sum()
    unseen = frequencies[frequencies * genes < 1.5].sum() + 1 / genes
    smoothed: Array = np.maximum((frequencies + unseen * guess) / (1 + unseen), 1e-100)
    return smoothed


def _likely_phases(stage: Stage, frequencies: Array, locus: Locus) -> Array:
    """Each kind's best phase, and the likeliest of its others that have room to be extended."""
    phases, typings = stage.phases, len(locus.is_typed)
    room = np.clip(_PHASES_PER_PERSON * len(stage.kind), _FEWEST_PHASES, _MOST_PHASES)
    parents, typing = np.divmod(distinct(stage.kind * typings + locus.typing), typings)
    growth = np.bincount(parents, 2 * locus.blocks.sizes()[typing]).repeat(phases.pairs.sizes())
    if growth.sum() <= room:
        return np.ones(len(growth), bool)
    chances = phases.posteriors(frequencies)
    chances[phases.pairs.largest(chances)] = np.inf
    order, kept = np.argsort(-chances, kind="stable"), np.isinf(chances)
    kept[order[growth[order].cumsum() <= room]] = True
    return kept


def _search(phases: Phases, guess: Array, effort: Effort) -> tuple[Summit, list[float]]:
    """The highest maximum found, and the height after each start.

    Each start's maximum is crossed with the best so far, since it is better for some people.
    """
    # Equal strands find higher maxima than the guess does, which only shares out each strand.
    flat, _ = phases.count_genes(phases.largest_shares(guess))
    size = len(phases.pairs.items) + len(phases.strands.items)
    starts = effort.starts or min(
        max(_SIZE_OF_ONE_START**2 // size**2, _FEWEST_STARTS), _MOST_STARTS
    )

    def climb_near(point: Array, noise: float) -> Summit:
        return climb(phases, point * effort.rng.lognormal(0, noise, len(point)), _ROUGH)

    best = climb_near(flat, _TIE_BREAK)
    heights = [best.log_likelihood]
    for _ in range(starts - 1):
        found = climb_near(flat, _NOISE)
        crossed = climb_near(best.frequencies + found.frequencies, _TIE_BREAK)
        best = max(best, found, crossed, key=lambda summit: summit.log_likelihood)
        heights.append(best.log_likelihood)
    return best, heights


def _present(phases: Phases, frequencies: Array) -> Array:
    """The haplotypes that have copies, and those of each kind's best phase, which it needs."""
    kept: Array = frequencies * 2 * phases.people.sum() >= FEWEST_COPIES
    best = phases.pairs.items[phases.pairs.largest(phases.posteriors(frequencies))]
    kept[phases.commonest_members(frequencies)[best]] = True
    return kept


def _all_phases(
    loci: Sequence[Locus], margins: Sequence[Array], haplotypes: Array, frequencies: Array
) -> tuple[Phases, Array, Array]:
    """Every phase that these haplotypes allow, and them and their frequencies in its order."""
    stage, place = Stage.before_any_locus(loci[0]), np.zeros(len(haplotypes), np.int64)
    for locus, margin, alleles in zip(loci, margins, haplotypes.T, strict=True):
        keys, place = np.unique(place * len(locus.alleles) + alleles, return_inverse=True)
        stage = Extension(stage, locus, margin).with_haplotypes(keys)
    return stage.phases, haplotypes[place.argsort()], frequencies[place.argsort()]
