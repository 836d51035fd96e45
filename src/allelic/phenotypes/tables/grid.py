"""A grid of cells, with a column per phenotype and a row per population, made into a survey.

Every layout of a table, and counts from the command line, come through here.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from allelic.errors import AllelicError
from allelic.files.table_numbers import parse_number
from allelic.fitting.batch import Bools, Floats
from allelic.phenotypes.labels import Vocabulary, plain
from allelic.phenotypes.model import Model
from allelic.phenotypes.survey import Rejected, Survey
from allelic.phenotypes.system import System, Typing
from allelic.phenotypes.tables.units import Rows, scale

_BLANKS = ("", "-", "–", "—", ".")
_SUMS = ("total", "totals", "sum", "all", "overall", "grand total", "pooled", "combined")


class Column(NamedTuple):
    heading: str
    cells: Sequence[str]
    percent: bool = False


@dataclass
class Grid:
    system: System
    columns: list[tuple[Typing, Column]]
    names: list[str]
    where: Callable[[int], str]  # a row's place in the input, as the start of a message
    totals: Column | None = None
    labels: dict[str, Sequence[str]] = field(default_factory=dict)
    separator: str = "\t"
    tallied: bool = False  # from a list of people, so there are no percentages and no subtotals
    bad_rows: dict[int, str] = field(default_factory=dict)
    bad_people: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def vocabulary_for(vocabulary: Vocabulary, labels: Iterable[str]) -> tuple[Vocabulary, list[str]]:
    """The system's simpler form, with a remark, if that has all of these labels."""
    if simpler := vocabulary.system.simpler:
        candidate = Vocabulary(simpler)
        if all(map(candidate.recognises, filter(vocabulary.recognises, labels))):
            remark = (
                f"The phenotypes given are those of {simpler.name}, so that is the model. "
                f"For the whole of {vocabulary.system.name}, name the others too, even with 0."
            )
            return candidate, [remark]
    return vocabulary, []


def survey_of(grid: Grid, *, units: str | None, sample_size: float | None) -> Survey:
    problems = dict(grid.bad_rows)
    parsed = [_numbers(grid, column, problems) for _, column in grid.columns]
    values, blank = np.array([v for v, _ in parsed]), np.array([b for _, b in parsed])
    kept = [True] * len(values) if grid.tallied else _without_subtotals(grid, values)
    columns, values, blank = list(compress(grid.columns, kept)), values[kept], blank[kept]
    _check_repeats(columns)
    totals = np.full(len(grid.names), np.nan)
    if grid.totals:
        totals, missing = _numbers(grid, grid.totals, problems)
        totals[missing | _percent_signs(grid.totals)] = np.nan

    model = Model(grid.system, (typing for typing, _ in columns))
    places = {typing: place for place, typing in enumerate(model.classes)}
    classes = [places[typing] for typing, _ in columns]
    # A blank is a zero where the total says so, or where people were only partly typed.
    adds_up = np.abs(values.sum(axis=0) - totals) < 0.5
    for (_, column), place, empty in zip(columns, classes, blank, strict=True):
        if place < model.full and empty.any():
            wider = [at >= model.full and model.cover[at - model.full, place] > 0 for at in classes]
            for row in np.flatnonzero(empty & ~adds_up & ~values[wider].any(axis=0)).tolist():
                problem = f"{column.heading} is empty; write 0 if nobody has it"
                problems.setdefault(row, f"{grid.where(row)}{problem}")

    usable = np.ones(len(grid.names), bool)
    usable[list(problems)] = False
    remarks = grid.remarks + _absent(model, classes)
    if partial := model.labels[model.full :]:
        remarks.append(
            f"Counted as partly typed: {', '.join(partial[:8])}{' ...' * len(partial[8:9])}."
        )
    listed = ~_sum_rows(grid, values, remarks)
    marked = np.any([_percent_signs(column) for _, column in columns], axis=0)
    summed = grid.totals is not None and grid.totals.heading.lower() in _SUMS
    rows = Rows(values, marked, totals, summed)
    scaled = scale(rows, usable & listed, "counts" if grid.tallied else units, sample_size)
    for row, problem in scaled.problems.items():
        problems.setdefault(row, f"{grid.where(row)}{problem}")
    problems = {row: problems[row] for row in sorted(problems) if listed[row]}
    usable[list(problems)] = False
    usable &= listed
    if not usable.any():
        first = next(iter(problems.values()))
        raise AllelicError(first if len(problems) == 1 else f"no row can be used; {first}")

    counts = np.zeros((len(model.classes), usable.sum()))
    for place, row_counts in zip(classes, scaled.counts, strict=True):
        counts[place] += row_counts[usable]
    chosen, position, listing = usable.tolist(), usable.cumsum() - 1, listed.cumsum() - 1
    return Survey(
        model=model,
        counts=counts,
        sized=scaled.sized[usable],
        names=list(compress(grid.names, chosen)),
        labels={name: list(compress(cells, chosen)) for name, cells in grid.labels.items()},
        notes={int(position[row]): [note] for row, note in scaled.notes.items() if chosen[row]},
        remarks=remarks + scaled.remarks,
        rejected=[
            Rejected(int(listing[row]), grid.names[row], _labels(grid, row), problem)
            for row, problem in problems.items()
        ],
        problems=[*grid.bad_people, *problems.values()],
    )


def _labels(grid: Grid, row: int) -> dict[str, str]:
    return {name: cells[row] for name, cells in grid.labels.items()}


def _numbers(grid: Grid, column: Column, problems: dict[int, str]) -> tuple[Floats, Bools]:
    """The column's values, and which cells are blank. Bad cells are added to ``problems``."""
    values: dict[str, float] = {}
    faults: dict[str, str] = {}
    for cell in set(column.cells):
        if cell.isdecimal() and len(cell) < 16:
            values[cell] = int(cell)
            continue
        values[cell] = 0
        try:
            values[cell] = np.nan if cell in _BLANKS else parse_number(cell, grid.separator)
        except ValueError as error:
            faults[cell] = str(error)
        if values[cell] < 0:
            values[cell], faults[cell] = 0, f"{cell} is negative"
    for row, cell in enumerate(column.cells) if faults else ():
        if cell in faults:
            problems.setdefault(row, f"{grid.where(row)}under {column.heading}, {faults[cell]}")
    numbers = np.fromiter(map(values.__getitem__, column.cells), float, len(column.cells))
    return np.nan_to_num(numbers), np.isnan(numbers)


def _percent_signs(column: Column) -> Bools:
    if column.percent or "%" not in "".join(column.cells):
        return np.full(len(column.cells), column.percent)
    return np.array(["%" in cell for cell in column.cells])


def _without_subtotals(grid: Grid, values: Floats) -> list[bool]:
    """Which columns to keep: not one, such as A beside A+ and A-, that only adds others up."""
    kept = [True] * len(values)
    singles: dict[Typing, list[int]] = defaultdict(list)
    for index, (typing, _) in enumerate(grid.columns):
        singles[typing].append(index)
    for index, (typing, column) in enumerate(grid.columns):
        parts = singles[typing]
        if any(len(trait) > 1 for trait in typing):
            within = (t for t in grid.system.phenotypes if all(map(frozenset.issubset, t, typing)))
            parts = [at for phenotype in within for at in singles.get(phenotype, ())]
        parts = [at for at in parts if at != index and kept[at]]
        if len(parts) > 1 and values[index].any():
            slack = 0.11 * (values[index] != np.rint(values[index])) + 1e-9
            equal = np.abs(values[parts].sum(axis=0) - values[index]) <= slack
            if equal[values[index] > 0].mean() > 0.75:
                kept[index] = False
                grid.remarks.append(f"{column.heading} is a subtotal, and is not counted again.")
    return kept


def _check_repeats(columns: list[tuple[Typing, Column]]) -> None:
    """Two headings may mean one phenotype only if a sign parts them, as A+ and A- do for ABO."""
    seen: dict[Typing, list[str]] = defaultdict(list)
    for typing, column in columns:
        for other in seen[typing]:
            names = {plain(name).lower() for name in (other, column.heading)}
            if len(names) == 1 or not all(re.search(r"\w.*[-+]", name) for name in names):
                raise AllelicError(f"{other} and {column.heading} are one phenotype; give it once")
        seen[typing].append(column.heading)


def _absent(model: Model, classes: list[int]) -> list[str]:
    named = model.cover.sum(axis=0) > 0
    named[[place for place in classes if place < model.full]] = True
    missing = [model.labels[place] for place in np.flatnonzero(~named)]
    if not missing:
        return []
    more = f" or {len(missing) - 8} more" if len(missing) > 8 else ""
    return [f"No count is given for {', '.join(missing[:8])}{more}, so each is taken as 0."]


def _sum_rows(grid: Grid, values: Floats, remarks: list[str]) -> Bools:
    """The first or last row, if it only adds the others up."""
    names, sums = grid.names, np.zeros(len(grid.names), bool)
    for row in {0, len(names) - 1} if len(names) > 1 and not grid.tallied else ():
        named = names[row].lower().rstrip(":") in _SUMS
        exact = np.allclose(2 * values[:, row], values.sum(axis=1), rtol=1e-9)
        if exact and (named or len(names) > 3) and not sums.any():
            sums[row] = True
            remarks.append(f"The row {names[row]!r} adds up the others, and is left out.")
    return sums
