"""Signs that a fit's calls are not to be trusted, each as a sentence."""

from collections.abc import Iterator

import numpy as np

from allelic.mixture.classes import LOW_FRACTION, MANY_ERRORS
from allelic.mixture.histogram import Histogram
from allelic.mixture.model import AA, Fit
from allelic.mixture.steps import bayes

# Under a right model at most this share of loci is so unlikely in every class.
_OUTLIER = 1e-4
_FEW_SHARE, _FEW_LOCI = 0.02, 10  # so few loci raise no doubt


def doubts(fit: Fit, histogram: Histogram, threshold: float) -> Iterator[str]:
    model, counts = fit.caller, histogram.covered().rounded()
    loci, non_ref, few = counts.loci, counts.depth - counts.ref_count, _FEW_SHARE * counts.size
    log_likelihoods = model.log_likelihoods(counts.ref_count, counts.depth)
    variant = 1 - bayes(model.pi, log_likelihoods)[0][:, AA]
    called = (variant >= threshold) & (non_ref > 0)

    if not fit.converged:
        yield "The fit has not converged. Raise --max-iterations."
    if fit.reason and model.family == "binomial":
        yield f"This fit is unsound: {fit.reason}. Without --family, a sound one is used."
    outliers = loci[log_likelihoods.max(axis=1) < np.log(_OUTLIER / (counts.depth + 1))].sum()
    if outliers > max(few, _FEW_LOCI):
        yield f"The counts of {outliers:,} loci fit none of the genotypes, so the model is wrong."
    undecided = loci[(variant > 0.5) & (non_ref > 0) & ~called].sum()
    if undecided > max(loci[called].sum() / 2, _FEW_LOCI):
        yield (
            f"The variants do not stand clear of the noise: {undecided:,} more loci are likelier "
            "variants than not, but fall short of the threshold."
        )
    if fit.shoulder:
        yield (
            f"A group of loci with about {fit.shoulder:.1%} of non-reference reads runs into the "
            "noise, and is taken for errors. Variants at that fraction are missed."
        )
    # A table in which every locus has a non-reference read is more likely a list of mutations.
    errors, most_errors = 1 - model.mu[AA], MANY_ERRORS / 2 if non_ref.all() else MANY_ERRORS
    if fit.rounds and errors > most_errors and loci[~called].sum() > few:
        yield (
            f"As much as {errors:.1%} of non-reference reads is taken for errors. If the table "
            "lists only mutations, they are missed: add loci without variants."
        )
    low = called & (non_ref < LOW_FRACTION * counts.depth)
    if fit.rounds and loci @ (1 - variant) < few < loci[low].sum():
        yield (
            "The table shows no noise to measure, so it is taken as a list of mutations. Errors "
            "that passed the filter which made it are called too."
        )
