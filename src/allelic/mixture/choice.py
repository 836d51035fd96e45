"""Fits the mixture, and chooses between its two families."""

from dataclasses import replace

import numpy as np

from allelic.mixture.bounded import fit_beta_binomial
from allelic.mixture.histogram import Histogram
from allelic.mixture.model import Fit, Model
from allelic.mixture.plain import fit_binomial
from allelic.mixture.selection import Selection
from allelic.mixture.settings import DEFAULTS, GENOTYPES, FitOptions

# Wide enough for a tumour, whose normal cells pull AB and BB towards the reference.
SOUND_MU = ((0.9, 1.0), (0.2, 0.85), (0.0, 0.35))
_MORE_PARAMETERS = 3  # what BIC charges the robust fit for: a ρ for each genotype


def fit(counts: Histogram, settings: FitOptions = DEFAULTS) -> Fit:
    """Fit the mixture of the family that the settings name.

    The family ``auto`` gives the plain binomial fit where that is sound, and else the bounded
    beta-binomial one. ``Fit.reason`` then says what was wrong.
    """
    if settings.family == "beta-binomial":
        return fit_beta_binomial(Selection(counts), settings)
    plain = fit_binomial(counts, settings)
    reason = _drift(plain.model)
    if settings.family == "binomial":
        return replace(plain, reason=reason)
    table = Selection(counts)
    robust = fit_beta_binomial(table, settings)
    reason = reason or _misfit(plain, robust, counts, table)
    return replace(robust, reason=reason) if reason else replace(plain, shoulder=robust.shoulder)


def _drift(model: Model) -> str:
    """Names a class that has lost its meaning."""
    for name, mu, (lowest, highest) in zip(GENOTYPES, model.mu, SOUND_MU, strict=True):
        if not lowest <= mu <= highest:
            return f"its {name} class slid to mu = {mu:.3f}, outside {lowest:g} to {highest:g}"
    return ""


def _misfit(plain: Fit, robust: Fit, counts: Histogram, table: Selection) -> str:
    """Says why the robust fit is the better one, if it is and it changes a call."""
    gain = table.log_likelihood(robust.model) - table.log_likelihood(plain.model)
    if gain > _MORE_PARAMETERS / 2 * np.log(max(counts.size, 1)):
        fault = f"it explains the counts worse, by {gain:,.1f} in log-likelihood"
    elif table.cut:
        fault = "it does not allow for loci that the table left out"
    else:
        return ""
    ours, theirs = (fit.caller.call(counts.ref_count, counts.depth) for fit in (plain, robust))
    differ = (ours.is_snv != theirs.is_snv) | (ours.is_snv & (ours.genotypes != theirs.genotypes))
    changed = counts.loci[differ].sum()
    return f"{fault}, and changes {changed:,} of the calls" if changed else ""
