"""Accounts for every cell of a tally: it counts people, or it agrees with those that do."""

from collections import defaultdict
from dataclasses import replace
from itertools import compress

import numpy as np

from allelic.errors import AllelicError
from allelic.fitting.batch import Bools, Floats, any_row
from allelic.phenotypes.labels import Vocabulary
from allelic.phenotypes.request import Reading
from allelic.phenotypes.system import Typing
from allelic.phenotypes.tables.checks import ROUNDED, check_percents, check_totals
from allelic.phenotypes.tables.classes import Classes
from allelic.phenotypes.tables.counted import Counted, clause
from allelic.phenotypes.tables.margins import Counts, combined, opposite
from allelic.phenotypes.tables.tally import Tally
from allelic.phenotypes.tables.units import Rows, Scaled, scale


def settle(tally: Tally, vocabulary: Vocabulary, reading: Reading) -> Counted:
    classes = Classes(tally, vocabulary)
    system, size = classes.vocabulary.asked, len(tally.names)
    margins: list[Counts] = []
    scalings: list[Scaled] = []
    untyped = np.zeros(size)
    for margin in classes.margins:
        typings, scaled = _people(classes, margin, reading)
        own: Counts = defaultdict(lambda: np.zeros(size))
        for typing, values in zip(typings, scaled.counts, strict=True):
            if narrowed := classes.vocabulary.narrowed(typing):
                own[narrowed] += values
            elif len(classes.margins) == 1:
                untyped += values
        if own:
            margins.append(own)
            scalings.append(scaled)
    if not margins:
        nothing = f"give counts for the phenotypes of {vocabulary.describe()}"
        raise AllelicError(next(iter(tally.problems.values()), nothing))

    people = np.max([np.sum(list(margin.values()), axis=0) for margin in margins], axis=0)
    shares = any_row(np.array([scaled.shares for scaled in scalings]))
    counts, overdrawn, exact = combined(system, margins)
    kept = ~check_totals(classes, shares)
    check_percents(classes, kept, reading.sample_size)
    impossible = overdrawn > shares * ROUNDED * people + 1e-6
    tally.complain(impossible, "more people lack one antigen or the other than were typed")
    tally.complain(kept & (people == 0), "nobody was counted")

    remarks = [remark for scaled in scalings for remark in scaled.remarks]
    if not exact:
        remarks.append("The antigens were tallied apart, so the intervals are approximate.")
    if system.linked and len({system.typed(next(iter(margin))) for margin in margins}) > 1:
        system = replace(system, linked=False, apart=True)
        remarks.append("Tallies of single antigens show no haplotypes, so each locus stands alone.")
    names = [", ".join(filter(None, name)) for name in tally.names]
    subtotals = [" ".join(tally.kinds[at].labels) for at in classes.subtotals]
    checked = {
        "totals": classes.totals or not kept.all(),
        "percentages": (tally.percents >= 0).any(),
    }
    account = [
        *clause("other antigens: {}", tally.foreign),
        *["the same people in each tally"] * (len(margins) > 1),
        *[f"{untyped[kept].sum():,.10g} untyped"] * bool(untyped[kept].any()),
        *clause(
            "sums, not counted again: {}",
            (x.replace(",", "") for x in (*subtotals, *compress(names, ~kept))),
        ),
        *clause("checked: {}", (name for name, done in checked.items() if done)),
    ]
    notes = {at: note for scaled in scalings for at, note in scaled.notes.items()}
    problems, chosen, place = sorted(tally.problems.items()), kept.tolist(), kept.cumsum() - 1
    return Counted(
        system=system,
        counts={typing: values[kept] for typing, values in counts.items()},
        people=people[kept],
        sized=~any_row(np.array([~scaled.sized for scaled in scalings]))[kept],
        names=list(compress(names, chosen)),
        labels={name: list(compress(cells, chosen)) for name, cells in tally.labels.items()},
        layout=tally.layout,
        account=account,
        problems={int(place[at]): problem for at, problem in problems if kept[at]},
        bad_rows=[problem for at, problem in problems if not kept[at]],
        notes={int(place[at]): note for at, note in notes.items() if kept[at]},
        remarks=list(dict.fromkeys(remarks)),
    )


def _people(classes: Classes, margin: list[int], reading: Reading) -> tuple[list[Typing], Scaled]:
    """A margin's classes, and their numbers of people. A population may lack the whole margin."""
    tally, typings = classes.tally, [classes.typings[at] for at in margin]
    values, present = tally.values[margin], any_row(tally.stated[margin])
    totals, total = _stated_sizes(classes, margin)
    summed = total is not None and not tally.kinds[total].is_size
    rows = Rows(values, any_row(tally.marked[margin]), totals, summed)
    units = reading.units or ("counts" if (tally.percents[margin] >= 0).any() else None)
    if classes.is_lone(margin):
        rows, units = _with_negatives(classes, margin[0], rows, units, reading), "counts"
        typings.append(opposite(classes.system, typings[0]))

    # A blank is a zero where the total says so, or where the people were typed more or less fully.
    unsure = present & ~(abs(values.sum(axis=0) - totals) < 0.5)
    for at in classes.typed(margin):
        if (blank := unsure & (tally.places[at] >= 0) & ~tally.stated[at]).any():
            wider = [i for i in classes.typed(margin) if classes.inside(i, [at])]
            narrower = [] if classes.is_single(at) else classes.inside(at, margin)
            wider = [i for i in wider if not classes.is_single(i)]
            blank &= ~any_row(tally.values[wider] > 0) & ~any_row(tally.stated[narrower])
            tally.complain(blank, "there is no count; write 0 if nobody has it", cell_of=at)

    usable = present.copy()
    usable[list(tally.problems)] = False
    scaled = scale(rows, usable, units, reading.sample_size)
    for at, problem in scaled.problems.items():
        if present[at]:
            tally.note(at, problem, cell_of=total if "total" in problem else None)
    counts, shares, sized = (
        scaled.counts * present,
        scaled.shares & present,
        scaled.sized | ~present,
    )
    return typings, scaled._replace(counts=counts, shares=shares, sized=sized)


def _stated_sizes(classes: Classes, margin: list[int]) -> tuple[Floats, int | None]:
    """How many people the table says that the margin has, and the class that says so."""
    tally, sizes, source = classes.tally, classes.tally.sizes, None
    sums, typed = (tally.values[own].sum(axis=0) for own in (margin, classes.typed(margin)))
    wholes = [at for at in classes.totals if not classes.typed([at]) and classes.inside(at, margin)]
    for at in sorted(wholes, key=lambda at: not tally.kinds[at].is_size):
        stated = np.where(tally.stated[at] & ~tally.marked[at], tally.values[at], np.nan)
        # Where each margin has a total of its own, this one's is the one that agrees.
        is_own = (stated == sums) & (len(classes.margins) > 1) & np.isnan(tally.sizes)
        if (taken := is_own | (np.isnan(sizes) & ~np.isnan(stated))).any():
            sizes, source = np.where(taken, stated, sizes), at
    return np.where(sizes == typed, sums, sizes), source


def _with_negatives(
    classes: Classes, at: int, rows: Rows, units: str | None, reading: Reading
) -> Rows:
    """An antigen's positives, with the rest of the people or of the 100%."""
    tally, positive, panel = classes.tally, rows.values[0], classes.tally.values[classes.parts]
    shares: Bools = rows.marked | (units == "percent") | (any_row(panel % 1 > 0) & (units is None))
    sizes = np.where(np.isnan(rows.totals), reading.sample_size or np.nan, rows.totals)
    whole = np.where(shares, np.where(rows.marked | any_row(panel > 1), 100, 1), sizes)
    doubtful = ~shares & (units is None) & ~any_row(panel > 100) & (sizes > 100)
    for wrong, problem in (
        (np.isnan(whole), "the number of people typed is not given; add `sample_size`"),
        (doubtful, "{} may be a count or a percentage; say which with `units`"),
        (positive > whole, "{} is more than all who were typed"),
    ):
        tally.complain(wrong & tally.stated[at], problem, positive, cell_of=at)
    values = np.array([positive, np.nan_to_num(whole - positive).clip(0)])
    return rows._replace(values=values, marked=shares)
