"""From the scans of all shards to a fitted pair, and the chance of each cause of each allele."""

from dataclasses import dataclass

import numpy as np

from allelic.calling.discovery.alleles import TRANSITION
from allelic.calling.discovery.loci import SNV
from allelic.calling.minor_alleles import usual_error_rates
from allelic.calling.model.mutations import PLAIN_INDEL, SUBSTITUTIONS
from allelic.calling.model.spectrum import FRACTIONS
from allelic.calling.model.variation import TYPICAL
from allelic.calling.model.whole import Model
from allelic.calling.priors.tumour import NORMAL, TUMOUR, Cause, Pair, Tumour, posteriors_of
from allelic.calling.somatic.alleles import SHOWN
from allelic.calling.somatic.balance import Balance, fit_balance
from allelic.calling.somatic.composition import fit_contamination, fit_purity
from allelic.calling.somatic.fit import Exposure, Fit, fit_tumour
from allelic.calling.somatic.territory import Territory
from allelic.errors import AllelicError
from allelic.jit.compiled import Array

_POOR_BASE_ERROR = 0.02  # the chance that a base of about Q12 is misread as one given other


@dataclass(frozen=True, repr=False)
class Verdict:
    posteriors: Array  # (causes, alleles)
    fit: Fit
    balance: Balance
    territory: Territory
    contamination: float | None
    purity: float | None
    smallest_fraction: float | None


def check_same_person(markers: Array, model: Model) -> float:
    """Returns the tumour's share of another person."""
    poor = model.profiles["poor_bases"][model.sample_of_profile == TUMOUR].max()
    error_rate = usual_error_rates(model)[TUMOUR] + _POOR_BASE_ERROR * poor
    share, is_another = fit_contamination(markers, error_rate)
    if is_another:
        raise AllelicError(
            "the tumour and the normal are from two different people: where the normal is "
            "homozygous, the tumour is not; check which files belong together"
        )
    return share


def judge(
    rows: Array, markers: Array, territory: Territory, model: Model, contamination: float | None
) -> Verdict:
    libraries, errors = model.libraries[[TUMOUR, -1]], usual_error_rates(model)[[TUMOUR, -1]]
    has_normal, allele_balance = len(model.libraries) > NORMAL, libraries["allele_balance"][-1, SNV]
    fitted = check_same_person(markers, model) if has_normal else None
    contamination = fitted if contamination is None else contamination
    homozygous = model.variation["homozygous"][-1]
    pair = Pair(has_normal, homozygous, contamination or 0.0, libraries["error_spread"])

    balance = fit_balance(markers, allele_balance)
    minor = np.nan_to_num(balance.near(rows["key"]), nan=0.5)
    by_fraction = [territory.chances_to_show(sample, rate) for sample, rate in enumerate(errors)]
    exposure = Exposure(territory.typical_variants(), np.array(by_fraction))
    fit = fit_tumour(rows, minor, pair, exposure)
    posteriors = posteriors_of(rows, minor, pair, fit.tumour)

    is_snv = (posteriors[Cause.SOMATIC] > 0.5) & (rows["mutation"] < PLAIN_INDEL)
    is_snv &= balance.is_even(rows["key"])
    # With nothing else to tell them by, clonal mutations pass for inherited and subclones remain.
    has_clonal = has_normal or rows["frequency"].any()
    depths = np.array([territory.median_depth(sample) for sample in (TUMOUR, NORMAL)])
    return Verdict(
        posteriors,
        fit,
        balance,
        territory,
        contamination,
        fit_purity(rows["reads"][is_snv, TUMOUR], allele_balance) if has_clonal else None,
        _smallest_fraction(depths, errors, pair, fit.tumour),
    )


def _smallest_fraction(depths: Array, errors: Array, pair: Pair, fit: Tumour) -> float | None:
    """The least at which a transition with its expected reads would pass."""
    rows = np.zeros(len(FRACTIONS), SHOWN)
    rows["typical_rate"] = rows["inherited_rate"] = TYPICAL["snv_rate"][0, TRANSITION]
    rows["mutation"], rows["error_rate"] = SUBSTITUTIONS.index("A[T>C]A"), errors
    shown = (np.outer(FRACTIONS, [1, fit.leak]) + errors)[..., None]
    rates = np.r_[FRACTIONS, 0] + errors[:, None]
    logs = shown * np.log(rates / shown) + (1 - shown) * np.log((1 - rates) / (1 - shown))
    logs = (logs * depths[:, None]).clip(-600)
    rows["by_fraction"], rows["absent"] = logs[..., :-1], logs[..., -1]
    passes = posteriors_of(rows, np.full(len(rows), 0.5), pair, fit)[Cause.SOMATIC] > 0.5
    return float(FRACTIONS[passes].min()) if passes.any() else None
