"""Reads phenotype counts from a table in any of its usual layouts, or from memory."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any, Protocol, TypeGuard, runtime_checkable

import numpy as np

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath
from allelic.fitting.batch import any_row
from allelic.phenotypes.labels import Vocabulary
from allelic.phenotypes.model import Model
from allelic.phenotypes.request import Reading
from allelic.phenotypes.survey import Rejected, Survey
from allelic.phenotypes.system import System
from allelic.phenotypes.tables import words
from allelic.phenotypes.tables.accounts import settle
from allelic.phenotypes.tables.cells import Cells, NoPhenotypesError
from allelic.phenotypes.tables.columns import column_axis
from allelic.phenotypes.tables.counted import Counted, clause
from allelic.phenotypes.tables.people import count_people
from allelic.phenotypes.tables.roles import Roles, assign
from allelic.phenotypes.tables.rows import row_axis
from allelic.phenotypes.tables.sheet import Sheet, read_sheets
from allelic.phenotypes.tables.sums import NO_COINCIDENCE, find_sums
from allelic.phenotypes.tables.tally import tally_counts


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
    elif isinstance(data, Frame):
        names = list(data.columns)
        columns: list[Sequence[str]] = [list(map(_text, data[name])) for name in names]
        lines = range(1, 1 + len(columns[0]) if columns else 0)
        sheets = [Sheet("the data frame", [list(map(str, names))], columns, lines, unit="row")]
    else:
        if reading.by or reading.columns or reading.count_columns or reading.sheets:
            raise UsageError("columns and sheets can be chosen in a table, but not in counts")
        return _survey(
            system, _from_memory(vocabulary, {} if data is None else data, reading), reading
        )
    counted = _from_sheets(_chosen(sheets, reading), vocabulary, reading)
    survey = _survey(system, counted, reading)
    people = (
        f"{survey.people[survey.sized].sum():,.0f} people" if survey.sized.any() else "percentages"
    )
    populations = f"{len(survey.names):,} population{'s' * (len(survey.names) > 1)}"
    survey.remarks.insert(0, f"Read {people} in {populations}: {'; '.join(counted.account)}.")
    return survey


def _chosen(sheets: list[Sheet], reading: Reading) -> list[Sheet]:
    """The sheets that the user asks for, without the rows that they leave out."""
    titles = {sheet.title.casefold(): sheet for sheet in sheets}
    for title in reading.sheets:
        if title.casefold() not in titles:
            known = ", ".join(sheet.title for sheet in sheets) or "it is not a workbook"
            raise AllelicError(f"the table has no sheet {title!r}: {known}")
    chosen, unmet = [], set(reading.ignore)
    for sheet in [titles[title.casefold()] for title in reading.sheets] or sheets:
        names = {name for name in reading.ignore if not sheet.named(name)}
        met = {
            (row, cell)
            for cells in sheet.columns
            if names
            for row, cell in enumerate(cells)
            if cell in names
        }
        unmet &= names - {cell for _, cell in met}
        rows = {row for row, _ in met}
        chosen.append(
            sheet.take([row for row in range(len(sheet)) if row not in rows]) if rows else sheet
        )
    if unmet:
        raise AllelicError(
            f"`ignore` names {min(unmet)!r}, but no heading or cell of the table does"
        )
    return chosen


def _from_sheets(sheets: list[Sheet], vocabulary: Vocabulary, reading: Reading) -> Counted:
    read: dict[str, Counted] = {}
    passed: dict[str, NoPhenotypesError] = {}
    for sheet in sheets:
        try:
            read[sheet.title] = _read(Cells(sheet, vocabulary), reading)
        except NoPhenotypesError as error:
            passed[sheet.title] = error
    if not read or (passed and reading.sheets):
        raise next(iter(passed.values()))
    first, *others = read.values()
    if any(
        other.system.alleles != first.system.alleles or other.system.name != first.system.name
        for other in others
    ):
        if not vocabulary.asked.simpler:
            raise AllelicError("the sheets were not typed alike; choose one with `sheets`")
        return _from_sheets(
            sheets, Vocabulary(replace(vocabulary.asked, simpler=None), reading.treat), reading
        )
    kept = list(read) if reading.sheets or not others else _without_summaries(read)
    whole = _joined({title: read[title] for title in kept}) if len(kept) > 1 else read[kept[0]]
    whole.account = [
        *clause("sheet {}", kept * (len(sheets) > 1)),
        *whole.account,
        *clause("the same people again in sheet {}", (x for x in read if x not in kept)),
        *clause("no phenotypes in sheet {}", passed),
        *clause("ignored: {}", reading.ignore),
    ]
    return whole


def _read(cells: Cells, reading: Reading, roles: Roles | None = None) -> Counted:
    if not len(cells.sheet):
        raise NoPhenotypesError(f"{cells.sheet.name} has no rows under its header")
    roles = roles or assign(cells, reading)
    may_count = reading.count_columns or not (reading.per_person or roles.alleles)
    if not (rows := may_count and roles.numbers and row_axis(cells, roles, reading)):
        return count_people(cells, roles, reading)
    tally = tally_counts(cells, rows, column_axis(cells, roles), reading)
    return settle(tally, cells.vocabulary, reading)


def _from_memory(vocabulary: Vocabulary, data: Any, reading: Reading) -> Counted:
    """Counts by phenotype, or those of each population, or each person's phenotype."""
    if not isinstance(data, Mapping):
        data = list(data)
        if not all(isinstance(item, tuple | list) and len(item) == 2 for item in data):
            people = Sheet(
                "the list",
                [["phenotype"]],
                [list(map(_text, data))],
                range(1, len(data) + 1),
                unit="item",
            )
            return count_people(
                Cells(people, vocabulary), Roles([0], [], None, [], [], False), reading
            )
    populations: Any = data if has_populations(data) else {"": dict(data)}
    rows = list(populations.values())
    headings = list(dict.fromkeys(chain(*rows)))
    if not headings:
        raise AllelicError(f"give counts for the phenotypes of {vocabulary.describe()}")
    columns: list[Sequence[str]] = [list(map(str, populations))]
    columns += [[_text(row.get(heading, 0)) for row in rows] for heading in headings]
    cells = Cells(Sheet("", [["population", *map(str, headings)]], columns, ()), vocabulary)
    for heading in cells.levels[0][1:]:
        label = vocabulary.meaning(heading.label)
        if not (
            words.TOTAL.search(label)
            or words.SIZE.fullmatch(label.replace(" ", ""))
            or cells.is_antigen(label)
        ):
            vocabulary.read(label)
    counted = _read(cells, reading, Roles([], [], None, list(range(1, len(columns))), [0], True))
    return counted if any(counted.names) else replace(counted, labels={})


def _without_summaries(sheets: dict[str, Counted]) -> list[str]:
    """The sheets, less any that repeats an earlier one's people or adds the others up."""
    titles, typings = list(sheets), {typing for part in sheets.values() for typing in part.counts}
    pooled = np.array(
        [[np.sum(part.counts.get(t, 0)) for part in sheets.values()] for t in typings]
    )
    pooled = pooled.reshape(-1, len(titles))
    sums, wrong = find_sums([(title,) for title in titles], pooled, np.ones(pooled.shape, bool))
    for title in compress(titles, wrong):
        raise AllelicError(f"sheet {title} is not the sum of the others; choose with `sheets`")
    firsts = np.unique(pooled, axis=1, return_index=True)[1]
    sums |= ~np.isin(np.arange(len(titles)), firsts) & (pooled.sum(axis=0) >= NO_COINCIDENCE)
    return list(compress(titles, ~sums)) or titles[:1]


def _joined(sheets: dict[str, Counted]) -> Counted:
    parts = list(sheets.values())
    starts = np.cumsum([0, *(len(part.names) for part in parts)]).tolist()
    counts = {
        typing: np.concatenate([part.counts.get(typing, 0 * part.people) for part in parts])
        for typing in dict.fromkeys(typing for part in parts for typing in part.counts)
    }
    names = [(title, name) for title, part in sheets.items() for name in part.names]
    labels = {"sheet": [title for title, _ in names]}
    for name in dict.fromkeys(name for part in parts for name in part.labels):
        labels[name] = [
            cell for part in parts for cell in part.labels.get(name, [""] * len(part.names))
        ]
    return Counted(
        parts[0].system,
        counts,
        np.concatenate([part.people for part in parts]),
        np.concatenate([part.sized for part in parts]),
        [", ".join(filter(None, name)) for name in names],
        labels,
        list(dict.fromkeys(chain(*(part.account for part in parts)))),
        {
            start + at: text
            for start, part in zip(starts, parts, strict=False)
            for at, text in part.problems.items()
        },
        [text for part in parts for text in part.bad_rows],
        {
            start + at: text
            for start, part in zip(starts, parts, strict=False)
            for at, text in part.notes.items()
        },
        list(dict.fromkeys(chain(*(part.remarks for part in parts)))),
    )


def _survey(asked: System, counted: Counted, reading: Reading) -> Survey:
    problems = [*counted.problems.values(), *counted.bad_rows]
    usable = np.ones(len(counted.names), bool)
    usable[list(counted.problems)] = False
    if not usable.any():
        raise AllelicError(next(iter(problems), "nobody has a phenotype"))
    if problems and not reading.skip_bad_rows:
        more = f"{len(problems) - 1:,} more rows have problems. " if len(problems) > 1 else ""
        raise AllelicError(f"{problems[0]}. {more}To go on without such rows, give `skip_bad_rows`")

    model = Model(counted.system, counted.counts)
    absent = np.zeros(len(usable))
    counts = np.array([counted.counts.get(typing, absent)[usable] for typing in model.classes])
    covered = any_row(model.cover > 0) | [t in counted.counts for t in model.classes[: model.full]]
    remarks = [
        *counted.remarks,
        *clause(
            "No count is given for {}, so each is taken as 0.", compress(model.labels, ~covered), 8
        ),
        *clause("Counted as partly typed: {}.", model.labels[model.full :], 8),
    ]
    if asked.simpler and counted.system.name == asked.simpler.name != asked.name:
        remarks.append(
            f"The phenotypes given are those of {asked.simpler.name}, so that is the model. "
            f"For the whole of {asked.name}, name the others too, even with 0."
        )
    names = counted.names
    if len(names) > 1:
        names = [
            name or (str(at) if not counted.labels else "(blank)")
            for at, name in enumerate(names, 1)
        ]
    chosen, position = usable.tolist(), usable.cumsum() - 1
    return Survey(
        model=model,
        counts=counts,
        people=counted.people[usable],
        sized=counted.sized[usable],
        names=list(compress(names, chosen)),
        labels={name: list(compress(cells, chosen)) for name, cells in counted.labels.items()},
        notes={int(position[at]): [note] for at, note in counted.notes.items() if chosen[at]},
        remarks=remarks,
        rejected=[
            Rejected(
                at, names[at], {name: cells[at] for name, cells in counted.labels.items()}, problem
            )
            for at, problem in counted.problems.items()
        ],
        problems=problems,
    )


def _text(value: object) -> str:
    return "" if value is None else str(value).strip().replace("<NA>", "NA")
