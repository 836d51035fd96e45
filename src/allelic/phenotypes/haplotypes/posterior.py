"""The probabilities of phases, and of the haplotypes in each strand, as means over sweeps."""

from typing import NamedTuple

import numpy as np
import polars as pl

from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.lists import Lists
from allelic.phenotypes.haplotypes.novelty import Tree
from allelic.phenotypes.haplotypes.sampler import HALVES, Fits, Sampler, Tally
from allelic.phenotypes.haplotypes.search import Candidates
from allelic.phenotypes.haplotypes.strands import Strands

# People who share a rare haplotype hold each other to it, so several short chains beat a long one.
# These were tuned for calibration on simulated donors, from 100 to 20,000.
_SIZE_OF_ONE_CHAIN, _FEWEST_CHAINS, _MOST_CHAINS = 5_000_000, 3, 48
_COST_OF_VAGUE = 5  # a vague strand adds so much to the size, where a phase or a copy adds 1
_SWEEPS_TO_SETTLE, _SWEEPS_TO_TALLY = 3, 2
_CHAINS_TO_WARM_UP = 2, 8  # the fewest and most; they leave the maximum, and are not tallied
# The copies that each lineage loses at a restart. The maximum of the likelihood gathers people into
# too few haplotypes, and lineages merge faster than they split, so the warm-up takes more.
_DOUBTED, _DOUBTED_AT_FIRST = 3, 30
_CHAINS_FOR_A_TREE = 4  # after which the tree of loci is learned again


class Posterior(NamedTuple):
    """The shares of a strand's haplotypes leave a rest, which is spread as new haplotypes are."""

    strands: Strands
    trees: tuple[Tree, Tree]
    unseen: Array  # [loci]: the allele that stands for all that nobody shows
    phases: Array  # each one's probability, given its kind
    halves: Array  # [strands]: the one that it matters most to
    members: Lists  # for each strand, [haplotypes, loci]
    shares: Array  # of each member


def sample_posterior(candidates: Candidates, rng: np.random.Generator) -> Posterior:
    phases, sampler = candidates.stage.phases, Sampler(candidates, rng)
    count, size = len(sampler.strands.sets), len(phases.pairs.items) + len(sampler.copies)
    size += _COST_OF_VAGUE * int(sampler.strands.is_vague.sum())
    chains = min(max(_SIZE_OF_ONE_CHAIN // size, _FEWEST_CHAINS), _MOST_CHAINS)
    tally = Tally(np.zeros(len(phases.pairs.items)), np.zeros((count, HALVES)))
    part = 1 / (chains * _SWEEPS_TO_TALLY)
    fits: list[pl.DataFrame] = []
    for chain in range(1 - np.clip(chains // 4, *_CHAINS_TO_WARM_UP), chains + 1):
        sampler.restart(_DOUBTED if chain > 0 else _DOUBTED_AT_FIRST)
        for _ in range(_SWEEPS_TO_SETTLE):
            sampler.sweep(tally, 0.0)
        if chain > 0:
            fits += [_framed(sampler.sweep(tally, part)) for _ in range(_SWEEPS_TO_TALLY)]
        if chain < 0 or (chain < chains and chain % _CHAINS_FOR_A_TREE == 0):
            sampler.learn_novelty()
        if sum(map(len, fits[1:])) > sum(map(len, fits[:1])):
            fits = [_summed(fits)]
    summed = _summed(fits).sort("strand", maintain_order=True)
    owners = summed["strand"].to_numpy()
    haplotypes = summed.drop("strand", "chance").to_numpy(order="c", writable=True)
    return Posterior(
        sampler.strands,
        sampler.novelty.trees,
        np.array(list(map(len, candidates.margins))),
        tally.phases,
        tally.used.argmax(axis=1).astype(np.int8),
        Lists.of_sizes(np.bincount(owners, minlength=count), haplotypes),
        summed["chance"].to_numpy() / tally.used.sum(axis=1)[owners],
    )


def _summed(fits: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(fits).group_by(pl.exclude("chance"), maintain_order=True).sum()


def _framed(fits: Fits) -> pl.DataFrame:
    alleles = {str(locus): column for locus, column in enumerate(fits.haplotypes.T)}
    return pl.DataFrame({"strand": fits.strands, **alleles, "chance": fits.chances})
