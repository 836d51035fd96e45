"""Checks a table's totals and percentages against its counts."""

import numpy as np

from allelic.fitting.batch import Bools, Floats, any_row
from allelic.phenotypes.tables.classes import Classes
from allelic.phenotypes.tables.sums import find_sums

ROUNDED = 0.015  # of the whole: how far rounded percentages may be from their sum
_UNCHECKED = "mend it, or leave it out with `ignore`"


def check_totals(classes: Classes, shares: Bools) -> Bools:
    """Check each total against its parts, and say which populations are totals themselves."""
    tally, values = classes.tally, classes.tally.values
    filled, has_parts = values.copy(), any_row(tally.stated[classes.parts])
    slack = np.where(shares, ROUNDED * values[classes.margins[0]].sum(axis=0), 0.5)
    for at in classes.totals:
        insides = (classes.inside(at, m) for m in classes.margins if not classes.is_lone(m))
        if not (parts := list(filter(None, insides))):
            continue
        sums = np.array([values[own].sum(axis=0) for own in (*parts, *map(classes.typed, parts))])
        # Beside percentages, the total of everybody is their number.
        comparable = np.where(shares, bool(classes.typed([at])), ~tally.marked[at])
        wrong = (
            tally.stated[at] & has_parts & comparable & ~any_row(abs(sums - values[at]) <= slack)
        )
        problem = "the total is {}, but its parts add up to {}; " + _UNCHECKED
        tally.complain(wrong, problem, values[at], sums[0], cell_of=at)
        filled[at] = np.where(tally.stated[at], values[at], sums[0])

    are_sums, wrong = find_sums(tally.names, filled, tally.stated & ~tally.marked)
    if shares.any():  # percentages of different people add up to nothing
        tally.problems = {at: text for at, text in tally.problems.items() if not are_sums[at]}
    else:
        tally.complain(wrong, f"this total is not the sum of the populations; {_UNCHECKED}")
    return are_sums


def check_percents(classes: Classes, kept: Bools, sample_size: float | None) -> None:
    """Each must be its count's share of its row, its column or everybody, to its last digit."""
    tally, values, typings = classes.tally, classes.tally.values, classes.typings
    for at in np.flatnonzero(np.isfinite(tally.percents).any(axis=1)).tolist():
        own, percent = values[at], tally.percents[at]
        wholes: list[Floats] = [tally.sizes, np.full_like(own, sample_size or np.nan)]
        wholes += list(values[classes.totals])
        for margin in (m for m in classes.margins if at in m or at in classes.totals):
            traits = enumerate(typings[at])
            alike = ([i for i in margin if typings[i][trait] == part] for trait, part in traits)
            wholes += [values[own].sum(axis=0) for own in (margin, classes.typed(margin), *alike)]
        wholes += [np.full_like(own, whole[kept].sum()) for whole in (own, *wholes)]
        with np.errstate(divide="ignore", invalid="ignore"):
            true = np.where(own > 0, own / np.array(wholes), 0)
        decimals = np.select([percent.round(d) == percent for d in range(4)], range(4), 4)
        digit = 1.001 * 0.1**decimals
        near = (abs(100 * true - percent) < digit) | (abs(true - percent) < np.minimum(digit, 0.01))
        problem = "{} is not {}% of any total; mend it, or trust the counts with `units` counts"
        tally.complain(np.isfinite(percent) & ~any_row(near), problem, own, percent, cell_of=at)
