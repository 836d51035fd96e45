"""The balance of the inherited chromosomes along a tumour's genome, by a hidden Markov model."""

import math
from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, kernel
from allelic.reads.spans import CONTIG_SHIFT, Keys

_MINOR = np.r_[np.arange(0.5, 0.04, -0.02), 0.02, 0.005]  # the states: the rarer one's share
_LOG_MINOR, _LOG_MAJOR = np.log(_MINOR), np.log1p(-_MINOR)
_SWITCH = 12.0  # in nats: about one change of copy number in 10,000 heterozygotes, to any state
_OUTLIERS = 0.05  # the share of markers that is at any fraction, as a mutation or a paralog is
_MOST_READS = 150  # beyond which a marker's own bias outweighs the scatter of sampling
_BALANCED = 0.45  # a gain of one copy in a fifth of the cells gives less
_REACH = 200_000  # bases; farther from any heterozygote, as on a man's X, the balance is unknown


class Balance(NamedTuple):
    keys: Keys  # of the heterozygotes
    fractions: Array  # that they have in the tumour
    minor: Array  # the state at each

    def near(self, keys: Keys) -> Array:
        """The rarer chromosome's share at each key, or NaN."""
        if len(self.keys) == 0:
            return np.full(len(keys), np.nan)
        nearest = ((self.keys[1:] + self.keys[:-1]) // 2).searchsorted(keys)
        return np.where(np.abs(self.keys[nearest] - keys) <= _REACH, self.minor[nearest], np.nan)

    def is_even(self, keys: Keys) -> Array:
        return np.asarray(self.near(keys) > _BALANCED)


def fit_balance(markers: Array, allele_balance: float) -> Balance:
    markers = markers.compress((markers["copies"] == 1) & markers["reads"].any(axis=1))
    reads = markers["reads"] / np.array([1, allele_balance])
    depths = reads.sum(axis=1)
    states = np.empty(len(markers), np.uint8)
    scaled = reads * np.minimum(_MOST_READS / depths, 1)[:, None]
    switched = np.empty(len(markers), np.uint32)
    _viterbi(markers["key"] >> CONTIG_SHIFT, scaled, np.zeros(len(_MINOR)), switched, states)
    return Balance(markers["key"].copy(), reads[:, 1] / depths, _MINOR[states])


@kernel
def _viterbi(contigs: Array, reads: Array, scores: Array, switched: Array, states: Array) -> None:
    """``switched`` gets a bit for each state that is best entered from the best one before."""
    best = 0
    for index in range(len(reads)):
        ref, alt = reads[index, 0], reads[index, 1]
        anywhere = _OUTLIERS * math.exp(
            math.lgamma(ref + 1) + math.lgamma(alt + 1) - math.lgamma(ref + alt + 2)
        )
        is_new = contigs[index] != contigs[max(index - 1, 0)]
        floor, switched[index], states[index] = scores[best] - _SWITCH * (not is_new), 0, best
        for state in range(len(_MINOR)):
            if scores[state] < floor:
                scores[state], switched[index] = floor, switched[index] | 1 << state
            either = math.exp(alt * _LOG_MINOR[state] + ref * _LOG_MAJOR[state])
            either += math.exp(ref * _LOG_MINOR[state] + alt * _LOG_MAJOR[state])
            scores[state] += math.log(either / 2 + anywhere)
        for state in range(len(_MINOR)):
            best = state if scores[state] > scores[best] else best
    for index in range(len(reads) - 1, -1, -1):
        before, states[index] = states[index], best
        best = before if switched[index] >> best & 1 else best
