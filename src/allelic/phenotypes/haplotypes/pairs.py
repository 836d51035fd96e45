"""Each kind of person's likely pairs of haplotypes, as everyone else's typings foretell them.

The maximum-likelihood frequencies would not do: they fit a rare haplotype to its only carrier, and
give nothing to its rivals.
"""

import numpy as np

from allelic.jit.compiled import Array, kernel
from allelic.phenotypes.haplotypes.lists import Lists
from allelic.phenotypes.haplotypes.sampler import Sampler, Tally
from allelic.phenotypes.haplotypes.search import Candidates

LIKELY = 0.01  # the least probability of a listed pair, unless it is a person's best
# People who share a rare haplotype hold each other to it, so several short chains beat a long one.
# These were tuned for calibration on simulated donors, from 100 to 20,000.
_SIZE_OF_ONE_CHAIN, _MOST_CHAINS = 3_000_000, 12
_SWEEPS_TO_SETTLE, _SWEEPS_TO_TALLY = 6, 12


def likely_pairs(candidates: Candidates, seed: int) -> tuple[Lists, Array]:
    """For each kind, [pairs, 2] haplotypes, and their probabilities, by falling probability."""
    phases = candidates.stage.phases
    posteriors, weights, unlisted = _sample(candidates, np.random.default_rng(seed))
    strands = phases.strands.likeliest_first(weights)
    totals = phases.strand_frequencies(weights) + unlisted
    shares = weights[strands.items] / totals.repeat(strands.sizes())
    first = np.zeros(len(phases.people) + 1, np.int64)
    room = len(phases.people) * round(1 / LIKELY)  # only what is filled takes memory
    pairs, chances = Lists(first, np.empty((room, 2), np.int32)), np.empty(room)
    _list_pairs(phases.pairs, posteriors, strands, shares, pairs, chances)
    pairs, chances = Lists(first, pairs.items[: first[-1]]), chances[: first[-1]]
    order = np.lexsort((-chances, pairs.owners()))
    return Lists(first, pairs.items[order]), chances[order]


def _sample(candidates: Candidates, rng: np.random.Generator) -> Tally:
    phases, sampler = candidates.stage.phases, Sampler(candidates, rng)
    sizes = len(phases.pairs.items), len(candidates.haplotypes), len(phases.log_breadths)
    size = sizes[0] + len(phases.strands.items) + int(phases.people.sum())
    chains = min(max(_SIZE_OF_ONE_CHAIN // size, 1), _MOST_CHAINS)
    tally = Tally(*map(np.zeros, sizes))
    for _ in range(chains):
        sampler.restart()
        for _ in range(2):
            for _ in range(_SWEEPS_TO_SETTLE):
                sampler.sweep(tally, 0.0)
            sampler.learn_linkage()
        for _ in range(_SWEEPS_TO_TALLY):
            sampler.sweep(tally, 1 / (chains * _SWEEPS_TO_TALLY))
    return tally


@kernel
def _list_pairs(
    phases: Lists, posteriors: Array, strands: Lists, shares: Array, out: Lists, chances: Array
) -> None:
    """``shares`` are the members' parts of their strands, which list the likeliest first."""
    for kind in range(len(phases.first) - 1):
        count, best = out.first[kind], -1.0
        for phase in range(phases.first[kind], phases.first[kind + 1]):
            one, other = phases.items[phase, 0], phases.items[phase, 1]
            for left in range(strands.first[one], strands.first[one + 1]):
                start = left if one == other else strands.first[other]
                for right in range(start, strands.first[other + 1]):
                    product = posteriors[phase] * shares[left] * shares[right]
                    chance = product * (1 + (one == other and left != right))
                    if 2 * product < min(LIKELY, best):
                        break
                    # An unlikely best waits in the next place, until a likely pair takes it.
                    if chance >= LIKELY or chance > best:
                        out.items[count, 0] = min(strands.items[left], strands.items[right])
                        out.items[count, 1] = max(strands.items[left], strands.items[right])
                        chances[count], best = chance, max(best, chance)
                        count += chance >= LIKELY
        out.first[kind + 1] = max(count, out.first[kind] + 1)
