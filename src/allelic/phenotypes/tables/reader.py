"""Reads phenotype counts from a table in any of its usual layouts, or from memory."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeGuard, runtime_checkable

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath
from allelic.files.tables import Row, Table, key, open_table
from allelic.phenotypes.labels import Vocabulary, plain
from allelic.phenotypes.request import Reading, listed
from allelic.phenotypes.survey import Survey
from allelic.phenotypes.system import System
from allelic.phenotypes.tables.columns import (
    POPULATIONS,
    SIZES,
    Columns,
    is_number,
    is_percent,
    read_columns,
    undecorated,
)
from allelic.phenotypes.tables.grid import Column, Grid, survey_of, vocabulary_for
from allelic.phenotypes.tables.people import is_phenotype_heading, people_grid, phenotype_columns

_NAMES = (*POPULATIONS, "name", "id", "sample", "year", "")


@runtime_checkable
class Frame(Protocol):
    """A data frame of Polars or pandas."""

    @property
    def columns(self) -> Iterable[Any]: ...

    def __getitem__(self, name: Any, /) -> Any: ...


Counts = Mapping[str, float | str]
Populations = StrPath | Frame | Mapping[str, Counts]


def has_populations(data: object) -> TypeGuard[Populations]:
    if isinstance(data, Mapping):
        return any(isinstance(value, Mapping) for value in data.values())
    return isinstance(data, str | os.PathLike | Frame)


def read_survey(system: System, data: Any, reading: Reading) -> Survey:
    if (isinstance(data, Mapping) or not has_populations(data)) and (reading.by or reading.columns):
        raise UsageError("`by` and `columns` do not apply to counts")
    if has_populations(data):
        grid = table_grid(system, data, by=reading.by, columns=listed(reading.columns))
    else:
        grid = _mapping_grid(system, {"": data if isinstance(data, Mapping) else Counter(data)})
        grid.tallied = not isinstance(data, Mapping)
    return survey_of(grid, units=reading.units, sample_size=reading.sample_size)


def table_grid(
    system: System, source: Populations, *, by: str | None = None, columns: Sequence[str] = ()
) -> Grid:
    vocabulary = Vocabulary(system)
    if isinstance(source, Mapping):
        return _mapping_grid(system, source)
    if isinstance(source, str | os.PathLike):
        with open_table(source, is_header=lambda keys: _is_header(keys, vocabulary)) as table:
            read = read_columns(_with_header(table, vocabulary))
    else:
        header = [str(name) for name in source.columns]
        cells: list[Sequence[str]] = [list(map(_text, source[name])) for name in source.columns]
        rows: list[Row] = []
        table = Table("the data frame", header, 0, "\t", rows, "row")
        read = Columns(table, cells, range(1, len(cells[0]) + 1 if cells else 0), {})
    if not read.lines:
        raise AllelicError(f"{table.name} has no rows under its header")
    return _grid(read, vocabulary, by, columns)


def _grid(columns: Columns, vocabulary: Vocabulary, by: str | None, chosen: Sequence[str]) -> Grid:
    counted = _counted(columns, vocabulary)
    if len(counted) < 2 or chosen:
        if found := phenotype_columns(columns, vocabulary, chosen):
            if len(found) == 1 and not by and (turned := _transposed(columns, found[0].place)):
                grid = _wide_grid(turned, _counted(turned, vocabulary), vocabulary)
                return replace(grid, where=lambda row: f"{turned.table.name}, {grid.names[row]}: ")
            return people_grid(columns, found, vocabulary, by)
        if not counted:
            raise AllelicError(
                f"{columns.table.name}: no heading or column holds phenotypes of "
                f"{vocabulary.describe()}; its headings are {', '.join(columns.header[:12])}"
            )
    if by:
        raise UsageError("`by` is for a row per person; here each row is a population already")
    return _wide_grid(columns, counted, vocabulary)


def _is_header(keys: list[str], vocabulary: Vocabulary) -> bool:
    """Keys have lost their case, so this is lenient; the reader has a fallback of its own."""
    if any(is_number(k) and k != "0" and not vocabulary.recognises(k) for k in keys):
        return False
    spellings = ([undecorated(k), undecorated(k).upper()] for k in keys if not is_number(k))
    phenotypes = sum(any(map(vocabulary.recognises, pair)) for pair in spellings)
    known = (*SIZES, *POPULATIONS, "id", "name", "sex", "count")
    headed = any(is_phenotype_heading(k, vocabulary) for k in keys)
    return phenotypes >= 3 or (headed and any(k in known for k in keys))


def _with_header(table: Table, vocabulary: Vocabulary) -> Table:
    """Name the columns of a bare list of phenotypes, whose first row was taken for a header."""
    first, *rest = table.header
    counted = len(rest) == 1 and is_number(rest[0]) and not vocabulary.recognises(rest[0])
    if not vocabulary.recognises(first) or (rest and not counted):
        return table
    below = next(table.rows(), None)
    if below and not vocabulary.recognises(below.cells[0]):
        return table
    header = ["phenotype", "count"][: len(table.header)]
    return replace(table, header=header, header_line=table.header_line - 1)


def _counted(columns: Columns, vocabulary: Vocabulary) -> list[int]:
    """The columns of numbers whose headings are phenotypes."""
    label = {i: _label(heading, vocabulary) for i, heading in enumerate(columns.header)}
    headed = [index for index in label if vocabulary.recognises(label[index])]
    if 2 * sum(map(columns.is_numeric, headed)) < len(headed):
        return []
    # N is the sample size, not the phenotype, if another column is that phenotype.
    typings = {index: vocabulary.find_if_clear(label[index]) for index in headed}
    for index in sorted(columns.named(SIZES, headed), key=lambda i: columns.header[i] == "N"):
        rivals = [
            i for i in headed if typings[i] == typings[index] and not is_percent(columns.header[i])
        ]
        if len(rivals) > 1:
            headed.remove(index)
    # Where both are given, the percentages only repeat the counts.
    plain_counts = [index for index in headed if not is_percent(columns.header[index])]
    return (
        plain_counts
        if 2 * len(plain_counts) >= len(headed)
        else [i for i in headed if i not in plain_counts]
    )


def _label(heading: str, vocabulary: Vocabulary) -> str:
    bare = undecorated(heading)
    decorated = not vocabulary.recognises(heading) or is_percent(heading)
    return bare if decorated or heading.endswith("(n)") else heading


def _wide_grid(columns: Columns, counted: list[int], vocabulary: Vocabulary) -> Grid:
    header, name = columns.header, columns.table.name
    labels = {index: _label(header[index], vocabulary) for index in counted}
    others = [
        i for i in range(len(header)) if i not in labels and (header[i] or any(columns.cells[i]))
    ]
    others = [i for i in others if not (is_percent(header[i]) and columns.is_numeric(i))]
    sizes = columns.named(SIZES, others)[:1]
    others = [index for index in others if index not in sizes]
    vocabulary, remarks = vocabulary_for(vocabulary, labels.values())
    try:
        typings = {index: vocabulary.read(label) for index, label in labels.items()}
    except AllelicError as error:
        raise AllelicError(f"{name}: {error}") from error

    numeric = [index for index in others if columns.is_numeric(index)]
    strays = [header[index] for index in numeric if index not in columns.named(_NAMES, numeric)]
    given = set(typings.values())
    complete = all(
        phenotype in given or any(all(map(frozenset.issubset, phenotype, t)) for t in given)
        for phenotype in vocabulary.system.phenotypes
    )
    if strays and not complete:
        raise AllelicError(
            f"{name}: {strays[0]!r} is not a phenotype of {vocabulary.describe()}, and some "
            "phenotypes have no column; rename it, or add their columns with zeros"
        )
    remarks += [f"{stray!r} is not a phenotype, and is not counted." for stray in strays]

    def column(index: int) -> Column:
        return Column(header[index], columns.cells[index], is_percent(header[index]))

    return Grid(
        vocabulary.system,
        [(typing, column(index)) for index, typing in typings.items()],
        _names(columns, [index for index in others if index not in numeric] or others),
        where=columns.where,
        totals=column(sizes[0]) if sizes else None,
        labels={_unique(header, index): columns.cells[index] for index in others},
        separator=columns.table.separator,
        bad_rows=columns.faults,
        remarks=remarks,
    )


def _unique(header: list[str], index: int) -> str:
    return header[index] if header[index] not in ("", *header[:index]) else f"column {index + 1}"


def _names(columns: Columns, candidates: list[int]) -> list[str]:
    if not candidates:
        return [str(row + 1) for row in range(len(columns.lines))]
    order = list(dict.fromkeys(columns.named(_NAMES[:-2], candidates) + candidates))
    names = list(columns.cells[order[0]])
    if len(set(names)) == len(names) or len(order) == 1:
        return names
    return [
        ", ".join(filter(None, pair)) for pair in zip(names, columns.cells[order[1]], strict=True)
    ]


def _transposed(columns: Columns, first: int) -> Columns | None:
    """The table turned on its side, if it has a row per phenotype and a column per population."""
    others = [i for i in range(len(columns.header)) if i != first and any(columns.cells[i])]
    headings = list(columns.cells[first])
    if not others or not all(map(columns.is_numeric, others)):
        return None
    if len(set(map(plain, headings))) < len(headings) or len(columns.named(_NAMES[:-1], others)):
        return None
    if columns.faults:
        raise AllelicError(next(iter(columns.faults.values())))
    counts = [index for index in others if not is_percent(columns.header[index])]
    sign, others = ("", counts) if counts else ("%", others)
    cells: list[Sequence[str]] = [[columns.header[index] for index in others]]
    for row, heading in enumerate(headings):
        suffix = "" if key(heading) in SIZES[1:] else sign
        cells.append([columns.cells[index][row].removesuffix(suffix) + suffix for index in others])
    table = replace(columns.table, header=["population", *headings])
    return Columns(table, cells, [table.header_line] * len(others), {})


def _mapping_grid(system: System, populations: Mapping[str, Counts]) -> Grid:
    vocabulary = Vocabulary(system)
    names, rows = [str(name) for name in populations], list(populations.values())
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    if not headings:
        raise AllelicError(f"give counts for the phenotypes of {vocabulary.describe()}")
    cells: list[Sequence[str]] = [
        [_text(row.get(heading, 0)) for row in rows] for heading in headings
    ]
    table = Table("the counts", [str(heading) for heading in headings], 0, "\t", [])
    columns = Columns(table, cells, range(len(rows)), {})
    for heading in table.header:
        if key(heading) not in SIZES:
            vocabulary.read(_label(heading, vocabulary))
    numeric = replace(columns, cells=[["0"]] * len(cells))
    grid = _wide_grid(columns, _counted(numeric, vocabulary), vocabulary)
    return replace(
        grid,
        names=names,
        labels={"population": names} if any(names) else {},
        where=lambda row: f"{names[row]}: " if names[row] else "",
    )


def _text(value: object) -> str:
    missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if missing else str(value).strip()
