"""What the rows of a table of counts stand for, or what its columns do.

The two are alike. Each has labels, from the columns beside the numbers or from the header's rows.
A label is part of a phenotype, or part of a population's name, or it says "total".
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import repeat
from typing import NamedTuple

from allelic.files.table_layout import key
from allelic.phenotypes.tables.cells import Cells
from allelic.phenotypes.tables.words import SIZE, TOTAL, Heading

Name = tuple[str, ...]
Texts = Sequence[str]


class Kind(NamedTuple):
    """A class of people, as it is written."""

    labels: tuple[str, ...] = ()
    treated: tuple[str, ...] = ()  # the words that count as those labels
    antigen: str = ""  # if these are the positives or the negatives of one antigen's tally
    total: int = 0  # from 1: a table may give the same total twice
    is_size: bool = False  # a total that counts people, even beside percentages


@dataclass
class Axis:
    """The lists have an entry for each row, or for each column."""

    places: Sequence[int]  # in the sheet
    kinds: list[Kind]
    names: list[Name]
    units: Sequence[Heading] = ()  # none, unless some entry says % or gives a size
    # The entries that hold percentages of another's counts, and that other.
    repeats: dict[int, int] = field(default_factory=dict)
    labels: dict[str, Texts] = field(default_factory=dict)
    layout: list[str] = field(default_factory=list)

    def pair_percentages(self) -> None:
        """Percentages repeat the counts of the same name or, having no name, the last counts."""
        tags = list(zip(self.kinds, self.names, strict=True))
        counts = {tags[at]: at for at, unit in enumerate(self.units) if not unit.percent}
        parts = [at for (kind, _), at in counts.items() if not kind.total]
        for at in (at for at, unit in enumerate(self.units) if unit.percent and parts):
            kind, name = tags[at]
            if tags[at] in counts:
                self.repeats[at] = counts[tags[at]]
            elif kind == Kind() and len(parts) == 1:
                self.repeats[at] = parts[0]
            elif kind == Kind() and not any(name[-1:]) and at and not self.units[at - 1].percent:
                self.repeats[at] = at - 1


def units_of(parts: Sequence[Heading]) -> Heading:
    """What the parts of one heading say together of its numbers."""
    size = max((part.size for part in parts), key=lambda size: size > 0)
    return Heading("", any(part.percent for part in parts), size)


def read_kinds(
    cells: Cells,
    parts: Sequence[tuple[int | None, Texts]],
    antigens: Texts,
    totals: Iterable[bool],
) -> list[Kind]:
    """Each entry's class, from the ``parts`` of its phenotype and the columns that they are in.

    An entry that says "total" elsewhere, and leaves its phenotype blank, is a total too.
    """

    def is_size(label: str) -> bool:
        return bool(SIZE.fullmatch(key(label))) and not cells.is_phenotype(label)

    @cache
    def kind(is_total: bool, antigen: str, *written: str) -> Kind:
        labels = [cells.label(at, text) for (at, _), text in zip(parts, written, strict=True)]
        if TOTAL.search(antigen) or (is_size(antigen) and not cells.is_antigen(antigen)):
            labels, antigen = [*labels, antigen], ""
        kept = tuple(x for x in labels if x and not is_size(x) and not TOTAL.search(x))
        return Kind(
            labels=kept,
            treated=tuple(text for text in written if cells.vocabulary.meaning(text) != text),
            antigen=cells.vocabulary.antigen(antigen) or antigen,
            total=int(len(kept) < (len(labels) if is_total else sum(map(bool, labels)))),
            is_size=any(map(is_size, labels)),
        )

    return list(map(kind, totals, antigens or repeat(""), *(texts for _, texts in parts)))
