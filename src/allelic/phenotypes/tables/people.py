"""Tables with phenotypes in their cells: a row per person, or per phenotype with its count."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from allelic.errors import AllelicError
from allelic.files.table_numbers import parse_number
from allelic.files.tables import key
from allelic.phenotypes.labels import Vocabulary, plain
from allelic.phenotypes.system import Typing
from allelic.phenotypes.tables.columns import MISSING, POPULATIONS, Columns, is_percent
from allelic.phenotypes.tables.grid import Column, Grid, vocabulary_for

_SEXES = ("sex", "gender")
_AMOUNTS = (
    *("count", "counts", "n", "people", "individuals", "donors", "observed", "frequency", "freq"),
    *("cases", "total", "proportion"),
)
_RESULT = re.compile(r"(?P<positive>[1-4w]?\++|1|yes|true)|-|0|no|false", re.IGNORECASE)
_PHENOTYPE_WORDS = re.compile("phenotype|blood|^type$")


class Found(NamedTuple):
    """A column of phenotypes, with the label for each of its distinct cells."""

    place: int
    labels: dict[str, str]


def is_phenotype_heading(heading_key: str, vocabulary: Vocabulary) -> bool:
    system = vocabulary.system
    names = {key(system.name), *(key(locus.name) for locus in system.loci)} - {""}
    if any(name.startswith("rh") for name in names):
        names |= {"rh", "rhesus", "rhfactor"}
    bare = re.sub("[()/]|(group|type|status)$", "", heading_key)
    return bare in names or _PHENOTYPE_WORDS.search(heading_key) is not None


def phenotype_columns(
    columns: Columns, vocabulary: Vocabulary, chosen: Sequence[str]
) -> list[Found]:
    """The columns that say what each row's people show: those ``chosen``, or else those found."""
    everything = range(len(columns.header))
    sexes = columns.named(_SEXES, everything)
    if chosen:
        indices = list(map(columns.choose, chosen))
    else:
        indices = [i for i in everything if i not in sexes and _holds(columns, i, vocabulary)]
        headed = [
            index
            for index in indices
            if is_phenotype_heading(key(columns.header[index]), vocabulary)
            or vocabulary.recognises(_reaction(columns.header[index], "+"))
        ]
        indices = headed or [index for index in indices if not columns.is_numeric(index)]
    if indices and vocabulary.system.x_linked:
        indices += [index for index in sexes[:1] if index not in indices]
    found = [Found(i, _labels(columns.header[i], columns.cells[i], vocabulary)) for i in indices]
    if not chosen:
        _check_rivals(columns, found, vocabulary)
    return found


def people_grid(
    columns: Columns, found: list[Found], vocabulary: Vocabulary, by: str | None
) -> Grid:
    labels = [label for column in found for label in column.labels.values() if label]
    vocabulary, remarks = vocabulary_for(vocabulary, labels)
    others = [i for i in range(len(columns.header)) if i not in {each.place for each in found}]
    groups = [columns.choose(by)] if by else columns.named(POPULATIONS, others)[:1]
    numeric = [index for index in others if index not in groups and columns.is_numeric(index)]
    amounts = columns.named(_AMOUNTS, numeric) or [
        i for i in numeric if is_percent(columns.header[i])
    ]
    rows = len(columns.lines)
    names = columns.cells[groups[0]] if groups else [""] * rows
    weights = columns.cells[amounts[0]] if amounts else ["1"] * rows
    kinds = list(zip(*(columns.cells[each.place] for each in found), weights, strict=True))

    readings: dict[tuple[str, ...], tuple[Typing | None, float]] = {}
    faults: dict[tuple[str, ...], str] = {}
    for kind in set(kinds):
        try:
            readings[kind] = _read(kind, found, vocabulary, columns.table.separator)
        except (AllelicError, ValueError) as error:
            faults[kind] = str(error)
    bad = {row: columns.where(row) + faults[k] for row, k in enumerate(kinds) if k in faults}
    bad |= columns.faults
    people = Counter(
        pair for row, pair in enumerate(zip(names, kinds, strict=True)) if row not in bad
    )

    spellings: dict[str, str] = {}  # North and north are one population
    tally: dict[Typing | None, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for (name, kind), repeats in people.items():
        typing, weight = readings[kind]
        tally[typing][spellings.setdefault(name.casefold(), name)] += repeats * weight
    if untyped := sum(tally.pop(None, {}).values()):
        remarks.append(f"Left out for having no phenotype: {untyped:,.10g}.")
    if not tally:
        raise AllelicError(next(iter(bad.values()), f"{columns.table.name} has no phenotypes"))
    if amounts:  # a count that is lost would bend its population's frequencies
        spoiled = {spellings.setdefault(names[row].casefold(), names[row]): bad[row] for row in bad}
        bad = {}
    else:
        spoiled = {}
        for typing in vocabulary.system.phenotypes:
            tally.setdefault(typing, defaultdict(float))
    populations = list(spellings.values())
    percent = bool(amounts) and (is_percent(columns.header[amounts[0]]) or "%" in "".join(weights))
    label = vocabulary.system.label
    return Grid(
        vocabulary.system,
        [
            (typing, Column(label(typing), [f"{n[name]:.15g}" for name in populations], percent))
            for typing, n in tally.items()
            if typing is not None
        ],
        populations,
        where=lambda row: f"{', '.join(filter(None, [columns.table.name, populations[row]]))}: ",
        labels={columns.header[index]: populations for index in groups},
        tallied=not amounts,
        bad_rows={row: spoiled[name] for row, name in enumerate(populations) if name in spoiled},
        bad_people=[bad[row] for row in sorted(bad)],
        remarks=remarks,
    )


def _read(
    kind: tuple[str, ...], found: list[Found], vocabulary: Vocabulary, separator: str
) -> tuple[Typing | None, float]:
    """A row's typing, if it has one, and how many people it stands for."""
    *cells, amount = kind
    if any(cell.lower() in ("total", "sum", "all") for cell in cells):
        return None, 0
    if (weight := parse_number(amount, separator)) < 0:
        raise AllelicError(f"{amount} is negative")
    labels = [column.labels[cell] for column, cell in zip(found, cells, strict=True)]
    if not any(labels):
        return None, weight
    typing, loci = vocabulary.read(*filter(None, labels)), len(vocabulary.system.loci)
    return (None if typing[:loci] == vocabulary.system.untyped[:loci] else typing), weight


def _reaction(heading: str, cell: str) -> str:
    """A cell such as ``+`` under ``anti-K`` means ``K+``."""
    return re.sub(r"(?i)^anti[-_ ]*", "", heading) + cell


def _labels(heading: str, cells: Sequence[str], vocabulary: Vocabulary) -> dict[str, str]:
    reagent = vocabulary.recognises(_reaction(heading, "+"))
    labels = {}
    for cell in set(cells):
        labels[cell] = cell
        if reagent and (result := _RESULT.fullmatch(plain(cell))):
            labels[cell] = _reaction(heading, "+" if result["positive"] else "-")
        elif cell.lower() in MISSING and not vocabulary.recognises(cell):
            labels[cell] = ""
    return labels


def _holds(columns: Columns, index: int, vocabulary: Vocabulary) -> bool:
    """Whether most of the column's first cells are phenotypes, or any under a fitting heading."""
    sample = [cell for cell in columns.cells[index][:5000] if cell.lower() not in MISSING][:200]
    labels = _labels(columns.header[index], sample, vocabulary)
    enough = 0 if is_phenotype_heading(key(columns.header[index]), vocabulary) else len(sample) / 2
    return sum(vocabulary.recognises(labels[cell]) for cell in sample) > enough


def _check_rivals(columns: Columns, found: list[Found], vocabulary: Vocabulary) -> None:
    """Refuse two columns that each give a locus's phenotype, such as a mother's and a child's."""
    owners: dict[int, str] = {}
    for index, labels in found:
        heading = columns.header[index]
        if any(label not in ("", cell) for cell, label in labels.items()):  # a reagent
            continue
        typings = [t for label in labels.values() if (t := vocabulary.find_if_clear(label))]
        for trait, untyped in enumerate(vocabulary.system.untyped):
            typed = any(typing[trait] != untyped for typing in typings)
            if typed and (other := owners.setdefault(trait, heading)) != heading:
                raise AllelicError(
                    f"{columns.table.name} has phenotypes under both {other} and {heading}; "
                    "choose with `columns`"
                )
