"""A table with a row per person."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from allelic.errors import AllelicError
from allelic.phenotypes.labels import Vocabulary
from allelic.phenotypes.request import Reading
from allelic.phenotypes.system import Typing
from allelic.phenotypes.system_file import codominant
from allelic.phenotypes.tables import words
from allelic.phenotypes.tables.cells import Cells
from allelic.phenotypes.tables.counted import Counted, clause
from allelic.phenotypes.tables.roles import Roles
from allelic.phenotypes.tables.sheet import filled_down

Person = tuple[str, ...]  # their cells, in the columns that are read


def count_people(cells: Cells, roles: Roles, reading: Reading) -> Counted:
    sheet, passed_over = cells.sheet, cells.vocabulary.passed_over
    # Where only ABO is asked for, a column of RhD is not read at all.
    typed = [at for at in roles.phenotypes if not set() < cells.held(at) <= passed_over]
    fields = [*((at,) for at in typed), *roles.alleles]
    if not (read := [at for columns in fields for at in columns]):
        raise cells.no_phenotypes()
    unread = [at for at in range(len(sheet.columns)) if at not in read and any(sheet.columns[at])]
    by = (sheet.choose(reading.by) if reading.by else cells.named(words.POPULATION, unread))[:1]
    places = filled_down(sheet.columns[by[0]]) if by else [""] * len(sheet)

    def people() -> Iterator[Person]:
        return zip(*(sheet.columns[at] for at in read), strict=True)

    rows = zip(zip(places, people(), strict=True), sheet.lines, strict=True)
    tally = Counter(row for row, line in rows if line not in sheet.faults)
    distinct = {person: dict(zip(read, person, strict=True)) for _, person in tally}
    vocabulary = _vocabulary(cells, typed, roles.alleles, list(distinct.values()))
    found = {person: _typing(cells, vocabulary, fields, own) for person, own in distinct.items()}

    faults = {person: fault for person, (_, fault) in found.items() if fault}
    bad = dict(sheet.faults)
    for row, person in enumerate(people()) if faults else ():
        if fault := faults.get(person):
            bad.setdefault(sheet.lines[row], sheet.where(row, fault[0]) + fault[1])
    spellings: dict[str, str] = {}  # North and north are one population
    sums: Counter[tuple[Typing, str]] = Counter()
    for (place, person), repeats in tally.items():
        if typing := found[person][0]:
            sums[typing, spellings.setdefault(place.casefold(), place)] += repeats
    if len(sums) == sums.total() > 1 and not reading.per_person:  # as in a table of counts
        for column in filter(cells.may_count, sorted(set(unread) - {*by, *roles.phenotypes})):
            raise cells.people_or_counts(column)
    names = list(spellings.values())
    typings = dict.fromkeys([*vocabulary.asked.phenotypes, *(typing for typing, _ in sums)])
    counts = np.reshape([sums[pair] for pair in product(typings, names)], (len(typings), -1)) * 1.0

    untyped = len(sheet) - len(bad) - sums.total()
    layout = [
        "a row per person",
        *clause("phenotypes under {}", map(sheet.heading, typed)),
        *clause("alleles under {}", map(sheet.heading, read[len(typed) :])),
        *clause("populations under {}", map(sheet.heading, by)),
        *clause("not used: {}", (sheet.heading(at) for at in unread if at not in by)),
    ]
    return Counted(
        system=vocabulary.asked,
        counts=dict(zip(typings, counts, strict=True)),
        people=counts.sum(axis=0),
        sized=np.ones(len(names), bool),
        names=names,
        labels={sheet.heading(at): names for at in by},
        layout=layout,
        account=[f"{untyped:,} untyped"] * (untyped > 0),
        bad_rows=[bad[line] for line in sorted(bad)],
    )


def _vocabulary(
    cells: Cells, typed: list[int], pairs: list[tuple[int, int]], people: list[dict[int, str]]
) -> Vocabulary:
    asked = cells.vocabulary.asked
    for person, pair in product(people, pairs):
        one, other = (cells.allele(person[at]) for at in pair)
        if one and other and one != other and one[0] == other[0]:
            shows, i, j = asked.loci[one[0]].shows, one[1], other[1]
            if shows[i][j] in (shows[i][i], shows[j][j]):  # A beside O: genotypes are known
                return Vocabulary(codominant(asked))
    labels = {cells.label(at, person[at]) for person, at in product(people, typed)}
    by_reagent = any(label.startswith("anti-") for label in labels)
    return cells.vocabulary.for_labels(labels, simplify=not by_reagent)


def _typing(
    cells: Cells, vocabulary: Vocabulary, fields: Iterable[Sequence[int]], person: dict[int, str]
) -> tuple[Typing | None, tuple[int, str] | None]:
    """What a person's cells say, if anything, or else the column at fault and its fault."""
    said: list[str] = []
    try:
        for columns in fields:
            labels = [cells.label(at, person[at]) for at in columns]
            said.append(labels[0] if len(labels) == 1 else _shown(cells, vocabulary, *labels))
            typing = vocabulary.read(*said)
        return vocabulary.narrowed(typing), None
    except AllelicError as error:
        return None, (columns[0], str(error))


def _shown(cells: Cells, vocabulary: Vocabulary, first: str, second: str) -> str:
    """The phenotype that two alleles show."""
    if not (first or second):
        return ""
    if not (first and second):
        raise AllelicError("one allele is missing; write both or neither, and a homozygote's twice")
    one, other = cells.allele(first), cells.allele(second)
    if not one or not other or one[0] != other[0]:
        raise AllelicError(
            f"{second if one else first!r} is not an allele of {vocabulary.asked.name}; "
            "say what it counts as with `treat`"
        )
    locus = vocabulary.asked.loci[one[0]]
    return locus.phenotypes[locus.shows[one[1]][other[1]]]
