"""What each row of numbers stands for, by the columns beside them."""

from collections.abc import Sequence
from functools import cache

from allelic.errors import AllelicError
from allelic.phenotypes.request import Reading
from allelic.phenotypes.tables import words
from allelic.phenotypes.tables.axis import Axis, Kind, Name, Texts, read_kinds, units_of
from allelic.phenotypes.tables.cells import Cells
from allelic.phenotypes.tables.counted import clause
from allelic.phenotypes.tables.roles import Roles
from allelic.phenotypes.tables.sheet import filled_down
from allelic.phenotypes.tables.words import TOTAL

_REPEATS_OF_PEOPLE = 0.1  # in a list of people, more rows than this repeat an earlier phenotype
_LONG_LIST = 1000  # rows, above which an identifier alone shows that they are people


def row_axis(cells: Cells, roles: Roles, reading: Reading) -> Axis | None:
    """None if the rows are people, whose numbers count nobody."""
    sheet, stubs = cells.sheet, roles.stubs
    are_counts = roles.wide or roles.antigens is not None or bool(reading.count_columns)
    are_counts = are_counts or any(map(cells.says_count, roles.numbers))
    identified = not are_counts and any(map(cells.identifies, roles.labels))
    if identified and len(sheet) > _LONG_LIST:
        return None
    places, sections, notes = _body(cells, roles)
    text = {at: sheet.cells(at, places) for at in sorted(stubs + roles.labels)}
    first = next(iter(text.values()), [""] * len(places))
    total_words = words.totals_among(first)
    totals = [cell in total_words for cell in first]
    for at in [at for at in text if at < roles.numbers[0]][:-1]:
        text[at] = filled_down(text[at])

    parts: list[tuple[int | None, Texts]] = [(at, text[at]) for at in roles.phenotypes]
    labels = {sheet.unique_heading(at): text[at] for at in roles.labels}
    if sections and all(map(cells.is_phenotype, set(sections))):
        parts.append((None, sections))
    elif sections:
        labels["section"] = sections
    kinds = read_kinds(cells, parts, [] if roles.antigens is None else text[roles.antigens], totals)
    # Each total is unlike every other row.
    tags = [
        at if totals[at] or kind.total else kind if stubs else -1 for at, kind in enumerate(kinds)
    ]
    chosen, repeated = _naming(cells, roles, reading, labels, tags)
    if not are_counts and repeated > 1 + _REPEATS_OF_PEOPLE * len(places):
        return None
    if identified and not repeated:
        raise cells.people_or_counts(roles.numbers[0])

    names: list[Name] = list(zip(*(labels[name] for name in chosen), strict=True))
    axis = Axis(places, kinds, names or [()] * len(places))
    axis.labels = {name: labels[name] for name in (chosen if stubs or reading.by else labels)}
    _name_totals(axis, [text[at] for at in roles.labels if at < roles.numbers[0]], totals)
    if not stubs and any(words.MEASURED.search("\n".join(labels[name])) for name in chosen):
        _read_units(cells, axis)
    kind = "antigen" if roles.antigens is not None else "phenotype" if stubs else "population"
    axis.layout = [
        f"a row per {kind}",
        *clause(f"{kind}s under {{}}", map(sheet.heading, stubs)),
        *clause("populations under {}", chosen),
        *clause("not counted: {}", (name for name in labels if name not in chosen)),
        *clause("no numbers on line {}", (str(sheet.lines[row]) for row in notes if sheet.lines)),
    ]
    return axis


def _body(cells: Cells, roles: Roles) -> tuple[Sequence[int], Texts, list[int]]:
    """The rows of counts, the heading of each one's section, and the rows that are only notes."""
    sheet = cells.sheet

    def is_filled(cell: str) -> bool:
        return cell.isdecimal() or not words.BLANK.fullmatch(cells.vocabulary.meaning(cell))

    empty = [row for row, cell in enumerate(sheet.columns[roles.numbers[0]]) if not is_filled(cell)]
    texts = {}
    for row in empty:
        written = [sheet.columns[at][row] for at in sorted(roles.stubs + roles.labels)]
        text = " ".join(filter(None, written))
        # A phenotype with no count is a blank cell, unless it heads a section, as Rh+ may.
        is_blank = any(cells.is_phenotype(sheet.columns[at][row]) for at in roles.stubs)
        is_blank &= not (empty[0] == 0 and text.lower().startswith("rh"))
        if not is_blank and not any(is_filled(sheet.columns[at][row]) for at in roles.numbers):
            texts[row] = text
    places = [row for row in range(len(sheet)) if row not in texts]
    if not places:
        raise AllelicError(f"{sheet.name or 'the table'} has no numbers under its header")
    if 0 not in texts or not sheet.lines:
        return places, [], list(texts)
    headings = filled_down([texts.get(row, "") for row in range(len(sheet))])
    return places, [headings[row] for row in places], [row for row in texts if row > places[-1]]


def _naming(
    cells: Cells, roles: Roles, reading: Reading, labels: dict[str, Texts], tags: list[Kind | int]
) -> tuple[list[str], int]:
    """The first labels that tell the rows apart, and how many rows still repeat another."""

    def rank(at: int) -> tuple[bool, bool]:
        return cells.is_numeric(at), not words.POPULATION.fullmatch(cells.keys[at])

    def distinct(*columns: Sequence[object]) -> int:
        return len(set(zip(*columns, strict=True)))

    ranked = sorted(cells.sheet.choose(reading.by)[:1] if reading.by else roles.labels, key=rank)
    options = [*map(cells.sheet.unique_heading, ranked), *labels.keys() & {"section"}]
    is_named = reading.by or not roles.stubs or (ranked and not any(rank(ranked[0])))
    chosen = options[:1] if is_named else []
    best = distinct(tags, *(labels[name] for name in chosen))
    for name in () if reading.by else options[len(chosen) :]:
        if best == len(tags):
            break
        columns = [labels[other] for other in (*chosen, name)]
        # Beside phenotypes, a name for each row is an identifier or a note.
        is_group = not roles.stubs or 2 * distinct(*columns) <= len(tags)
        if is_group and distinct(tags, *columns) > best:
            chosen, best = [*chosen, name], distinct(tags, *columns)
    return chosen, len(tags) - best


def _name_totals(axis: Axis, labels: list[Texts], leading: list[bool]) -> None:
    """A row that says "total" in a column that does not name it is a total of populations too."""
    for cells in labels if axis.names[0] else ():
        totals = words.totals_among(cells)
        for row in (row for row, cell in enumerate(cells) if cell in totals) if totals else ():
            name = axis.names[row]
            if not any(map(TOTAL.search, name)) and (leading[row] or not axis.kinds[row].total):
                last = cells[row] if leading[row] else f"{name[-1]} total"
                axis.names[row] = (*("" if leading[row] else x for x in name[:-1]), last)


def _read_units(cells: Cells, axis: Axis) -> None:
    """Rows may be headed as columns are: ``Number`` and ``%``, or ``Men (n = 410)``."""
    parse = cache(cells.parse)
    parsed = [list(map(parse, name)) for name in axis.names]
    axis.units = list(map(units_of, parsed))
    for at, (parts, unit) in enumerate(zip(parsed, axis.units, strict=True)):
        if unit.percent or unit.size > 0 or not all(part.label for part in parts):
            axis.names[at] = tuple(part.label for part in parts)
    axis.pair_percentages()
