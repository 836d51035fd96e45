"""Fits every population of a survey at once, and gathers the answers as arrays."""

from dataclasses import dataclass

import numpy as np

from allelic.fitting.batch import Bools, Floats, any_row
from allelic.phenotypes import intervals, methods
from allelic.phenotypes.fit_tests import (
    Bootstrap,
    Tests,
    expected_counts,
    hardy_weinberg,
    homogeneity,
)
from allelic.phenotypes.inbreeding import Coefficients, inbreeding
from allelic.phenotypes.maximum import Maxima, find_maxima
from allelic.phenotypes.points import named_point
from allelic.phenotypes.request import Request
from allelic.phenotypes.survey import Survey

MOST_FULL_POPULATIONS = 1000
MOST_PROFILED_PHENOTYPES = 100
_AGREEMENT = 1e-5  # a method that ends further from the maximum has fallen short
_INWARD = 1e-3  # the share of the way to the centre that a start on an edge is moved


@dataclass(frozen=True)
class Analysis:
    """Arrays end in an axis of populations, and hold NaN where there is no number to give."""

    survey: Survey
    request: Request
    start: Floats
    at: Floats | None
    full: bool
    bootstrap: Bootstrap
    maxima: Maxima
    p: Floats
    unidentified: Bools
    standard_errors: Floats
    log_likelihood: Floats
    expected: Floats
    hardy_weinberg: Tests
    homogeneity: Tests | None
    outcomes: dict[str, methods.Outcome]
    fell_short: dict[str, Bools]
    allele_intervals: Floats | None
    class_intervals: Floats | None
    inbreeding: Coefficients | None


def analyse(survey: Survey, request: Request) -> Analysis:
    model, counts, sized = survey.model, survey.counts, survey.sized
    full = len(sized) <= MOST_FULL_POPULATIONS if request.full is None else request.full
    start = named_point(model, {} if request.start is None else request.start)
    if not start.all():  # EM never leaves an edge, and Newton may have no slope there
        start += _INWARD * (model.centre - start)
    at = None if request.at is None else named_point(model, request.at)
    likelihood = model.likelihood(counts)
    maxima = find_maxima(likelihood)
    unidentified = maxima.unidentified()

    starts = np.repeat(start, len(sized), axis=1)
    outcomes = {
        name: methods.solve(name, likelihood, starts, request.tolerance) for name in request.methods
    }
    fell_short = {
        name: any_row(~unidentified & (np.abs(outcome.solution.x - maxima.p) > _AGREEMENT))
        for name, outcome in outcomes.items()
    }
    p = maxima.p
    if len(outcomes) == 1:
        ((name, outcome),) = outcomes.items()
        p = np.where(fell_short[name] | (maxima.p == 0), p, outcome.solution.x)

    regular = sized & ~unidentified & (maxima.p > 0) & (maxima.p < 1)
    expected = expected_counts(model, counts, maxima.p)
    bootstrap = Bootstrap(request.bootstrap if full else 0, request.seed)
    detailed = full and bool(sized.any())
    profiled = detailed and (request.full or len(model.classes) <= MOST_PROFILED_PHENOTYPES)
    alleles = classes = alike = None
    if detailed:
        alleles = _where(sized, intervals.allele_intervals(likelihood, maxima, request.level))
    if profiled:
        targets = (model.terms, model.factors, survey.people, request.level)
        classes = _where(sized, intervals.product_intervals(likelihood, maxima, *targets))
    if sized.sum() > 1:
        pooled = find_maxima(model.likelihood(counts[:, sized].sum(axis=1, keepdims=True))).p
        alike = homogeneity(model, counts, maxima.value, np.argwhere(sized), pooled, bootstrap)
    # Without its counts, a population of unknown size has no test and no coefficient.
    known = (counts * sized, maxima.p, expected * sized)
    return Analysis(
        survey=survey,
        request=request,
        start=start,
        at=at,
        full=full,
        bootstrap=bootstrap,
        maxima=maxima,
        p=np.where(unidentified, np.nan, p),
        unidentified=unidentified,
        standard_errors=np.sqrt(np.where(regular, maxima.variances, np.nan)),
        log_likelihood=_where(sized, maxima.value),
        expected=expected,
        hardy_weinberg=hardy_weinberg(model, *known, bootstrap),
        homogeneity=alike,
        outcomes=outcomes,
        fell_short=fell_short,
        allele_intervals=alleles,
        class_intervals=classes,
        inbreeding=inbreeding(model, *known) if detailed else None,
    )


def _where(known: Bools, values: Floats) -> Floats:
    return np.where(known, values, np.nan)
