"""Counts each sheet of a table, and joins them."""

from dataclasses import replace
from itertools import chain, compress

import numpy as np

from allelic.errors import AllelicError
from allelic.phenotypes.labels import Vocabulary
from allelic.phenotypes.request import Reading
from allelic.phenotypes.tables.accounts import settle
from allelic.phenotypes.tables.cells import Cells, NoPhenotypesError
from allelic.phenotypes.tables.columns import column_axis
from allelic.phenotypes.tables.counted import Counted, clause
from allelic.phenotypes.tables.people import count_people
from allelic.phenotypes.tables.roles import Roles, assign
from allelic.phenotypes.tables.rows import row_axis
from allelic.phenotypes.tables.sheet import Sheet
from allelic.phenotypes.tables.sums import NO_COINCIDENCE, find_sums
from allelic.phenotypes.tables.tally import tally_counts


def count_sheets(sheets: list[Sheet], vocabulary: Vocabulary, reading: Reading) -> Counted:
    read: dict[str, Counted] = {}
    passed: dict[str, NoPhenotypesError] = {}
    for sheet in _without_ignored(_chosen(sheets, reading), reading):
        try:
            cells = Cells(sheet, vocabulary)
            read[sheet.title] = count_sheet(cells, assign(cells, reading), reading)
        except NoPhenotypesError as error:
            passed[sheet.title] = error
    if not read or (passed and reading.sheets):
        raise next(iter(passed.values()))
    if (
        len(
            {
                (part.system.name, part.system.phenotypes, part.system.linked)
                for part in read.values()
            }
        )
        > 1
    ):
        if not vocabulary.asked.simpler:
            raise AllelicError("the sheets were not typed alike; choose one with `sheets`")
        whole_system = replace(vocabulary.asked, simpler=None)
        return count_sheets(sheets, Vocabulary(whole_system, reading.treat), reading)
    kept = list(read) if reading.sheets or len(read) == 1 else _without_summaries(read)
    whole = _joined({title: read[title] for title in kept}) if len(kept) > 1 else read[kept[0]]
    whole.layout[:0] = clause("sheet {}", kept * (len(sheets) > 1))
    whole.account += [
        *clause("the same people again in sheet {}", (x for x in read if x not in kept)),
        *clause("no phenotypes in sheet {}", passed),
        *clause("ignored: {}", reading.ignore),
    ]
    return whole


def count_sheet(cells: Cells, roles: Roles, reading: Reading) -> Counted:
    may_count = reading.count_columns or not (reading.per_person or roles.alleles)
    if not (rows := may_count and roles.numbers and row_axis(cells, roles, reading)):
        return count_people(cells, roles, reading)
    tally = tally_counts(cells, rows, column_axis(cells, roles), reading)
    return settle(tally, cells.vocabulary, reading)


def _chosen(sheets: list[Sheet], reading: Reading) -> list[Sheet]:
    titles = {sheet.title.casefold(): sheet for sheet in sheets}
    for title in reading.sheets:
        if title.casefold() not in titles:
            known = ", ".join(sheet.title for sheet in sheets) or "it is not a workbook"
            raise AllelicError(f"the table has no sheet {title!r}: {known}")
    return [titles[title.casefold()] for title in reading.sheets] or sheets


def _without_ignored(sheets: list[Sheet], reading: Reading) -> list[Sheet]:
    """A name that is no column's heading takes out the rows that have it in a cell."""
    for name in reading.ignore:
        if not any(
            sheet.named(name) or any(name in own for own in sheet.columns) for sheet in sheets
        ):
            raise AllelicError(f"`ignore` names {name!r}, but no heading or cell of the table does")

    def without(sheet: Sheet) -> Sheet:
        if not (names := {name for name in reading.ignore if not sheet.named(name)}):
            return sheet
        rows = enumerate(zip(*sheet.columns, strict=True))
        return sheet.take([row for row, cells in rows if names.isdisjoint(cells)])

    return list(map(without, sheets))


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
    parts, whole = list(sheets.values()), next(iter(sheets.values()))
    names = [(title, name) for title, part in sheets.items() for name in part.names]
    typings = dict.fromkeys(typing for part in parts for typing in part.counts)
    headings = dict.fromkeys(heading for part in parts for heading in part.labels)
    whole = Counted(
        system=whole.system,
        counts={
            t: np.hstack([own.counts.get(t, 0 * own.people) for own in parts]) for t in typings
        },
        people=np.hstack([part.people for part in parts]),
        sized=np.hstack([part.sized for part in parts]),
        names=[", ".join(filter(None, name)) for name in names],
        labels={"sheet": [title for title, _ in names]} | {heading: [] for heading in headings},
        layout=list(dict.fromkeys(chain(*(part.layout for part in parts)))),
        account=list(dict.fromkeys(chain(*(part.account for part in parts)))),
        bad_rows=list(chain(*(part.bad_rows for part in parts))),
        remarks=list(dict.fromkeys(chain(*(part.remarks for part in parts)))),
    )
    start = 0
    for part in parts:
        for heading in headings:
            whole.labels[heading] += part.labels.get(heading, [""] * len(part.names))
        whole.problems |= {start + at: problem for at, problem in part.problems.items()}
        whole.notes |= {start + at: note for at, note in part.notes.items()}
        start += len(part.names)
    return whole
