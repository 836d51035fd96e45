"""Reads phenotype counts from a table in any of its usual layouts, or from memory.

A file becomes sheets of text (``sheet``), whose columns get their roles (``roles``). A list of
people is counted (``people``). A table of counts is folded into classes by populations (``tally``),
and then each of its cells is accounted for (``accounts``).
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Protocol, TypeGuard, runtime_checkable

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath
from allelic.files.table_layout import key
from allelic.phenotypes.labels import Vocabulary
from allelic.phenotypes.request import Reading
from allelic.phenotypes.survey import Survey
from allelic.phenotypes.system import System
from allelic.phenotypes.tables.cells import Cells
from allelic.phenotypes.tables.counted import Counted, survey_of
from allelic.phenotypes.tables.roles import Roles
from allelic.phenotypes.tables.sheet import Sheet, read_sheets
from allelic.phenotypes.tables.words import SIZE, TOTAL
from allelic.phenotypes.tables.workbook import count_sheet, count_sheets


@runtime_checkable
class Frame(Protocol):
    """A data frame of Polars or pandas."""

    @property
    def columns(self) -> Iterable[Any]: ...

    def __getitem__(self, name: Any, /) -> Any: ...


Counts = Mapping[str, float | str] | Iterable[tuple[str, float]]
Populations = StrPath | Frame | Mapping[str, Mapping[str, float | str]]


def has_populations(data: object) -> TypeGuard[Populations]:
    if isinstance(data, Mapping):
        return any(isinstance(value, Mapping) for value in data.values())
    return isinstance(data, str | os.PathLike | Frame)


def read_survey(system: System, data: Any, reading: Reading) -> Survey:
    vocabulary = Vocabulary(system, reading.treat)
    if isinstance(data, str | os.PathLike):
        sheets = read_sheets(data, lambda cell: vocabulary.recognises(vocabulary.meaning(cell)))
        counted = count_sheets(sheets, vocabulary, reading)
    elif isinstance(data, Frame):
        columns = [(str(name), data[name]) for name in data.columns]
        counted = count_sheets([_sheet("the data frame", columns)], vocabulary, reading)
    elif reading.by or reading.columns or reading.count_columns or reading.sheets or reading.ignore:
        raise UsageError("columns, rows and sheets can be chosen in a table, but not in counts")
    else:
        counted = _from_memory(vocabulary, {} if data is None else data, reading)
    survey = survey_of(system, counted, reading)
    if counted.layout or counted.account:
        people = f"{survey.people[survey.sized].sum():,.0f} people"
        populations = f"{len(survey.names):,} population{'s' * (len(survey.names) > 1)}"
        what = f"{people if survey.sized.any() else 'percentages'} in {populations}"
        survey.remarks.insert(0, f"Read {what}: {'; '.join(counted.layout + counted.account)}.")
    return survey


def _from_memory(vocabulary: Vocabulary, data: Any, reading: Reading) -> Counted:
    """Counts by phenotype, or those of each population, or each person's phenotype."""
    if not isinstance(data, Mapping):
        data = list(data)
        if not all(isinstance(item, tuple | list) and len(item) == 2 for item in data):
            cells = Cells(_sheet("the list", [("phenotype", data)]), vocabulary)
            roles = Roles([0], [], None, [], [], wide=False)
            return replace(count_sheet(cells, roles, reading), layout=[])
    populations: Any = data if has_populations(data) else {"": dict(data)}
    rows = list(populations.values())
    headings = list(dict.fromkeys(chain(*rows)))
    if not headings:
        raise AllelicError(f"give counts for the phenotypes of {vocabulary.describe()}")
    columns = [(str(heading), [row.get(heading, 0) for row in rows]) for heading in headings]
    sheet = _sheet("", [("population", populations), *columns])
    cells = Cells(replace(sheet, lines=()), vocabulary)
    for label in (vocabulary.meaning(heading.label) for heading in cells.levels[0][1:]):
        if not (TOTAL.search(label) or SIZE.fullmatch(key(label)) or cells.is_antigen(label)):
            vocabulary.read(label)  # which refuses a misspelt phenotype
    roles = Roles([], [], None, list(range(1, len(headings) + 1)), [0], wide=True)
    counted = count_sheet(cells, roles, reading)
    return replace(counted, layout=[], labels=counted.labels if any(counted.names) else {})


def _sheet(name: str, columns: Sequence[tuple[str, Iterable[object]]]) -> Sheet:
    def text(value: object) -> str:
        return "" if value is None else str(value).strip().replace("<NA>", "NA")

    cells: list[Sequence[str]] = [list(map(text, values)) for _, values in columns]
    lines = range(1, 1 + max(map(len, cells), default=0))
    return Sheet(name, [[heading for heading, _ in columns]], cells, lines, unit="row")
