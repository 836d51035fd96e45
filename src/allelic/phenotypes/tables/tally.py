"""A table of counts, whichever way round, as one matrix of classes by populations."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from allelic.errors import AllelicError
from allelic.fitting.batch import Bools, Floats, Ints, any_row
from allelic.phenotypes.request import Reading
from allelic.phenotypes.tables import words
from allelic.phenotypes.tables.axis import Axis, Kind, Name
from allelic.phenotypes.tables.cells import Cells
from allelic.phenotypes.tables.sheet import Sheet
from allelic.phenotypes.tables.words import parse_amount


@dataclass
class Tally:
    """The matrices are (kinds, populations)."""

    sheet: Sheet
    kinds: list[Kind]
    names: list[Name]
    labels: dict[str, list[str]]
    values: Floats
    stated: Bools  # not where the cell is blank, or the table has none
    marked: Bools  # whether the value is called a percentage
    percents: Floats  # those that stand beside the values, or NaN
    places: Ints  # of the values in the sheet, row by row, or -1
    sizes: Floats  # from names such as "Men (n = 410)"
    problems: dict[int, str]  # by population
    layout: list[str]
    foreign: list[str]  # the antigens of other systems

    def complain(
        self,
        wrong: Bools,
        problem: str,
        *numbers: Floats,
        cell_of: int | None = None,
        row_of: int | None = None,
    ) -> None:
        """Note a problem of some populations, with their ``numbers`` in place of its braces."""
        for at in np.flatnonzero(wrong).tolist():
            text = problem.format(*(f"{own[at]:,.10g}" for own in numbers)) if numbers else problem
            self.note(at, text, cell_of=cell_of, row_of=row_of)

    def note(
        self, at: int, problem: str, *, cell_of: int | None = None, row_of: int | None = None
    ) -> None:
        """Keep a population's first problem, with a kind's cell or row, or else its last row."""
        places, kind = self.places[:, at], row_of if cell_of is None else cell_of
        place = places.max() if kind is None or places[kind] < 0 else places[kind]
        row, column = divmod(int(place), len(self.sheet.columns))
        where = self.sheet.where(row, None if cell_of is None else column)
        self.problems.setdefault(at, where + problem)


class _Folded(NamedTuple):
    """An axis's distinct classes and populations, and where each entry belongs among them."""

    entries: Ints  # those that hold numbers of their own
    kinds: list[Kind]
    kind_of: Ints
    firsts: Ints  # each population's first entry
    group_of: Ints


def tally_counts(cells: Cells, rows: Axis, columns: Axis, reading: Reading) -> Tally:
    """A number's class and its population are what its row and its column say together."""
    sheet = cells.sheet
    if reading.by or set(rows.kinds) != {Kind()}:
        down = _fold(cells, rows, adding=bool(reading.by or reading.count_columns), is_rows=True)
    else:  # each row is a population, whatever its name
        own = np.delete(np.arange(len(rows.places)), list(rows.repeats))
        down = _Folded(own, [Kind()], np.zeros_like(own), own, np.arange(len(own)))
    across = _fold(cells, columns, adding=False, is_rows=False)
    shape = len(down.kinds) * len(across.kinds), len(down.firsts) * len(across.firsts)
    kind = down.kind_of[:, None] * len(across.kinds) + across.kind_of
    group = down.group_of[:, None] + across.group_of * len(down.firsts)
    counted = np.ix_(down.entries, across.entries)

    def added(source: Floats | Bools) -> Floats:
        matrix = np.zeros(shape)
        np.add.at(matrix, (kind, group), source[counted])
        return matrix

    values, marked, percents, faults = _amounts(cells, rows, columns, reading)
    places = np.full(shape, -1)
    places[kind, group] = np.add.outer(np.array(rows.places) * len(sheet.columns), columns.places)[
        counted
    ]
    owners = np.full(values.shape, -1)
    owners[counted] = group
    problems = {
        int(owners[rows.repeats.get(row, row), columns.repeats.get(column, column)]): fault
        for (row, column), fault in sorted(faults.items(), reverse=True)
    }
    problems.pop(-1, None)

    sides, tops = down.firsts.tolist(), [columns.names[at] for at in across.firsts]
    labels = {name: [cells[at] for at in sides] * len(tops) for name, cells in rows.labels.items()}
    if any(map(any, tops)):
        heading = "column" if "population" in labels else "population"
        labels[heading] = [", ".join(filter(None, top)) for top in tops for _ in sides]
    foreign = {k.antigen for k in {*rows.kinds, *columns.kinds} if _is_foreign(cells, k)}
    once, sums = added(np.ones_like(values)) == 1, added(values)
    return Tally(
        sheet=sheet,
        kinds=[_joined(*pair) for pair in product(down.kinds, across.kinds)],
        names=[rows.names[at] + top for top in tops for at in sides],
        labels=labels,
        values=np.nan_to_num(sums),
        stated=(places >= 0) & ~np.isnan(sums),
        marked=added(marked) > 0,
        percents=np.where(once, added(percents), np.nan),
        places=places,
        sizes=np.fmax(_sizes(rows, down), _sizes(columns, across)[:, None]).ravel(),
        problems=problems,
        layout=rows.layout + columns.layout,
        foreign=sorted(foreign),
    )


def _sizes(axis: Axis, folded: _Folded) -> Floats:
    sizes = [unit.size for unit in axis.units] or np.full(len(axis.places), np.nan)
    return np.asarray(sizes)[folded.firsts]


def _fold(cells: Cells, axis: Axis, *, adding: bool, is_rows: bool) -> _Folded:
    """With ``adding``, entries may repeat a class of a population, and then add up."""
    foreign = {kind for kind in set(axis.kinds) if _is_foreign(cells, kind)}
    entries = [
        i for i, kind in enumerate(axis.kinds) if i not in axis.repeats and kind not in foreign
    ]
    names = [tuple(map(str.casefold, axis.names[at])) for at in entries]  # North and north are one
    kinds = [axis.kinds[at] for at in entries]
    seen: Counter[Hashable] = Counter()
    for index, tag in enumerate(() if adding else zip(kinds, names, strict=True)):
        seen[tag] += 1
        if tag[0].total:
            kinds[index] = tag[0]._replace(total=seen[tag])
        elif seen[tag] > 1:
            raise _repeated(cells.sheet, axis.places[entries[index]], tag[0], is_row=is_rows)
    kind_of, group_of = _numbered(kinds), _numbered(names)
    firsts = np.array(entries)[np.unique(group_of, return_index=True)[1]]
    return _Folded(np.array(entries), list(dict.fromkeys(kinds)), kind_of, firsts, group_of)


def _repeated(sheet: Sheet, place: int, kind: Kind, *, is_row: bool) -> AllelicError:
    if is_row:
        return AllelicError(
            f"{sheet.where(place)}{' '.join(kind.labels) or kind.antigen} is counted twice. "
            "Name the populations' column with `by`, add the rows up by naming `count_columns`, or "
            "if each row is one person, give `per_person`"
        )
    return AllelicError(
        f"{sheet.name}: column {place + 1}, {sheet.heading(place)!r}, counts the same people as an "
        "earlier one, or they are one phenotype; choose with `count_columns` or `ignore`"
    )


def _is_foreign(cells: Cells, kind: Kind) -> bool:
    return bool(kind.antigen) and not cells.vocabulary.recognises(f"{kind.antigen}+")


def _joined(row: Kind, column: Kind) -> Kind:
    return Kind(
        row.labels + column.labels,
        row.treated + column.treated,
        row.antigen or column.antigen,
        row.total + column.total,
        row.is_size or column.is_size,
    )


def _numbered(items: Iterable[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items])


def _amounts(
    cells: Cells, rows: Axis, columns: Axis, reading: Reading
) -> tuple[Floats, Bools, Floats, dict[tuple[int, int], str]]:
    """Each cell's value, whether it is a percentage, the percentage beside it, and its fault."""
    sheet, faults, checked = cells.sheet, {}, reading.units != "counts"
    parsed = np.empty((len(rows.places), len(columns.places), 3))
    for at, column in enumerate(columns.places):
        texts = sheet.cells(column, rows.places)
        distinct, bad = _parse(cells, list(dict.fromkeys(texts)))
        parsed[:, at] = distinct[_numbered(texts)]
        for row, text in enumerate(texts) if bad else ():
            if text in bad and (checked or not (at in columns.repeats or row in rows.repeats)):
                faults[row, at] = sheet.where(rows.places[row], column) + bad[text]
        for row, place in enumerate(rows.places) if sheet.faults else ():
            if fault := sheet.faults.get(sheet.lines[place]):
                faults[row, at] = fault
    values, marked, percents = parsed[..., 0], parsed[..., 1] > 0, parsed[..., 2]
    for axis, turn in ((rows, np.asarray), (columns, np.transpose)):
        paired = any_row(np.isfinite(turn(percents)).T)  # under "n (%)", a lone 0 is a count
        for at, unit in enumerate(axis.units):
            turn(marked)[at] |= unit.percent and not paired[at]
        for at, counts in axis.repeats.items():
            turn(percents)[counts] = turn(values)[at]
    return values, marked, percents if checked else percents * np.nan, faults


def _parse(cells: Cells, texts: Sequence[str]) -> tuple[Floats, dict[str, str]]:
    amounts: list[tuple[float, bool, float]] = []
    bad = {}
    for text in texts:
        amounts.append((math.nan, False, math.nan))
        if text.isdecimal() and len(text) < 16:
            amounts[-1] = int(text), False, math.nan
        elif not words.BLANK.fullmatch(meant := cells.vocabulary.meaning(text)):
            try:
                amounts[-1] = parse_amount(meant, cells.sheet.separator)
            except ValueError as error:
                bad[text] = f"{error}; mend it, or say what it counts as with `treat`"
    return np.array(amounts, float), bad
