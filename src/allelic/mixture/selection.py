"""The likelihood of a table that lists only the loci with non-reference reads.

Most AA loci are missing from such a table, and those that remain look noisy. Dividing each locus's
probability by its chance of being listed undoes that, so the fit is that of the whole table.
"""

import numpy as np

from allelic.mixture.histogram import Histogram
from allelic.mixture.model import Model
from allelic.mixture.steps import Floats, bayes, floats

_USUAL_CUT, _HIGHEST_CUT = 3, 20  # the variant reads that filters ask for
_EDGE = 0.02  # a higher minimum than usual is taken as chance, unless this share of loci has it


class Selection:
    """A table's covered loci, followed by the pairs of counts that it would have left out."""

    def __init__(self, counts: Histogram) -> None:
        listed = counts.covered().rounded()
        non_ref = listed.depth - listed.ref_count
        self.cut = int(non_ref.min(initial=_HIGHEST_CUT)) if len(listed) else 0
        if listed.loci[non_ref == self.cut].sum() < _EDGE * listed.size:
            self.cut = min(self.cut, _USUAL_CUT)
        # The mean non-reference fraction of the loci that could be errors, which 1% keeps defined.
        low = listed.loci * (4 * non_ref < listed.depth)
        self.low_fraction = float((low @ (non_ref / listed.depth) + 0.01) / (low.sum() + 1))
        depths, index = np.unique(listed.depth, return_inverse=True)
        self.median_depth = max(int(listed.depth_quantiles(1)[0]), 1)
        self._loci = floats(listed.loci)
        self._loci_by_depth = floats(np.bincount(index, listed.loci))
        self.ref_count = np.concatenate([listed.ref_count, *(depths - k for k in range(self.cut))])
        self.depth = np.concatenate([listed.depth, *[depths] * self.cut])

    def weigh(self, log_probability: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and the loci at each pair: as counted, or as expected if left out."""
        listed, rest = np.split(log_probability, [len(self._loci)])
        left_out = np.exp(rest).reshape(self.cut, len(self._loci_by_depth))
        chance_listed = np.maximum(1 - left_out.sum(axis=0), 1e-12)
        log_likelihood = self._loci @ listed - self._loci_by_depth @ np.log(chance_listed)
        expected = left_out * self._loci_by_depth / chance_listed
        return float(log_likelihood), np.concatenate([self._loci, expected.ravel()])

    def information(self, scores: Floats, loci: Floats) -> Floats:
        """Σ score · scoreᵀ over the loci, less the same for their chance of being listed."""
        left_out = (scores * loci)[:, len(self._loci) :]
        by_depth = left_out.reshape(len(scores), self.cut, len(self._loci_by_depth)).sum(axis=1)
        listed = scores[:, : len(self._loci)]
        return _squares(listed, self._loci) - _squares(by_depth, 1 / self._loci_by_depth)

    def log_likelihood(self, model: Model) -> float:
        _, log_probability = bayes(model.pi, model.log_likelihoods(self.ref_count, self.depth))
        return self.weigh(log_probability)[0]


def _squares(rows: Floats, weights: Floats) -> Floats:
    """Not a matrix product, for which BLAS starts threads that stall on a busy machine."""
    return floats(np.vecdot((rows * weights)[:, np.newaxis], rows))
