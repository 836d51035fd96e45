"""Tells counts from percentages, row by row. Percentages are never taken for counts."""

from typing import NamedTuple

import numpy as np

from allelic.fitting.batch import Bools, Floats
from allelic.phenotypes.request import MAX_PEOPLE

_ROUNDED, _LOOSE = 0.02, 0.1  # how far from 100% rounding, and then carelessness, may leave a row
_MOST = 0.75


class Rows(NamedTuple):
    values: Floats  # (columns, rows)
    marked: Bools  # whether the row has a % sign
    totals: Floats  # what the table gives as each row's size, or NaN
    summed: bool  # whether that column is called a total, and so may only add up percentages


class Scaled(NamedTuple):
    counts: Floats  # percentages of 100 where the size is unknown
    shares: Bools
    sized: Bools
    notes: dict[int, str]
    problems: dict[int, str]
    remarks: list[str]


def scale(rows: Rows, usable: Bools, units: str | None, sample_size: float | None) -> Scaled:
    """Counts of people. ``units`` overrides the evidence; ``sample_size`` stands in for totals."""
    sums = rows.values.sum(axis=0)
    whole = np.select([sums < 10, sums < 300], [1.0, 100.0], 1000.0)
    off = np.abs(sums / whole - 1)
    sizes = np.where(np.isnan(rows.totals), sample_size or np.nan, rows.totals)
    shares, remarks = _are_shares(rows, usable, sizes, whole, off)
    if units:
        shares, remarks = rows.marked | (units == "percent"), []
    # Beside percentages, a total of 100 is only their sum.
    is_sum = (np.abs(sizes - sums) <= 1e-3 * whole) | (sizes == whole)
    sizes = np.where(shares & is_sum & rows.summed, sample_size or np.nan, sizes)
    sized = ~shares | ~np.isnan(sizes)
    people = np.where(shares, np.where(sized, sizes, 100), sums)

    problems, notes = {}, {}
    for row in np.flatnonzero(~shares & (np.abs(sizes - sums) > 0.5)).tolist():
        problems[row] = (
            f"the counts add up to {sums[row]:,.10g}, but the total is {sizes[row]:,.10g}; "
            "mend it, or leave the total out with `ignore`"
        )
    for row in np.flatnonzero(shares & (off > _ROUNDED / 2 + 1e-9)).tolist():
        written = f"add up to {100 * sums[row] / whole[row]:.4g}%"
        if off[row] <= _LOOSE:
            notes[row] = f"The percentages {written}, and were scaled to 100%."
        elif rows.marked[row] or units:
            problems[row] = f"the percentages {written}"
        else:
            problems[row] = (
                f"the values add up to {sums[row]:.6g}, which is odd for "
                "percentages; if they are counts, say so with `units`"
            )
    for row in np.flatnonzero((sums == 0) | (people < 1e-9)).tolist():
        problems[row] = "nobody was counted"
    for row in np.flatnonzero(people > MAX_PEOPLE).tolist():
        problems[row] = f"it counts more people than the limit of {MAX_PEOPLE:,}"
    counts = rows.values * np.where(shares, people / np.maximum(sums, 1e-300), 1)
    return Scaled(counts, shares, sized, notes, problems, remarks)


def _are_shares(
    rows: Rows, usable: Bools, sizes: Floats, whole: Floats, off: Floats
) -> tuple[Bools, list[str]]:
    """Which rows are shares of a whole, with a remark if that was open to doubt."""
    sums = rows.values.sum(axis=0)
    fractional = (rows.values != np.rint(rows.values)).any(axis=0)
    plainly = rows.marked | (fractional & (sums <= 1000 * (1 + _LOOSE)))
    confirmed = np.abs(sizes - sums) <= 0.5
    near = (off <= _ROUNDED + 1e-9) & (whole == 100)
    if (plainly | near)[usable].sum() < _MOST * usable.sum():
        return plainly | (near & (2 * plainly[usable].sum() >= usable.sum()) & ~confirmed), []
    # Most rows add up to 100. A decimal, a sign or another sample size settles what they are.
    if (plainly | (~confirmed & ~np.isnan(sizes)))[usable].any():
        return plainly | near | ~confirmed, []
    if usable.sum() == 1:
        remark = f"Read as {sums[usable][0]:g} people. If these are percentages, add % signs."
        return plainly, [] if confirmed[usable].all() else [remark]
    if confirmed[usable].all() and not (rows.summed and near[usable].all()):
        return plainly, []
    remark = (
        "The rows add up to about 100, so they are read as percentages. "
        "If they are counts, say so with `units`."
    )
    return np.ones_like(near), [remark] * bool(usable.any())
