"""What the cells and headings of a sheet mean in one system."""

import re
from collections.abc import Iterable
from itertools import islice, pairwise

from allelic.errors import AllelicError
from allelic.files.table_layout import key
from allelic.phenotypes.labels import Vocabulary, plain
from allelic.phenotypes.tables import words
from allelic.phenotypes.tables.sheet import Sheet
from allelic.phenotypes.tables.words import Heading, is_amount, parse_heading, reaction

_SAMPLE = 200  # cells, by which a column is judged
_STARTS_WITH_NUMBER = re.compile(r"[-+<>~]?[\d.,'\u2019\s]*\d(e[-+]?\d+|[%*(\[± ].*|/[^/]*)?")
_PHENOTYPE_WORDS = re.compile(r"phenotype|genotype|blood(group|type)|^type$|^abo|^rh")


class NoPhenotypesError(AllelicError):
    """A sheet that says nothing of the system."""


class Cells:
    def __init__(self, sheet: Sheet, vocabulary: Vocabulary) -> None:
        self.sheet, self.vocabulary = sheet, vocabulary
        self.keys = [key(heading) for heading in sheet.headings]
        self.samples = [
            list(islice(filter(None, map(vocabulary.meaning, cells[: 25 * _SAMPLE])), _SAMPLE))
            for cells in sheet.columns
        ]
        self.levels = [[self.parse(text) for text in level] for level in sheet.levels]
        self._reagents = [self._reagent(column) for column in range(len(self.keys))]

    def parse(self, text: str) -> Heading:
        return parse_heading(text, lambda label: self.is_phenotype(label) or self.is_antigen(label))

    def is_phenotype(self, label: str) -> bool:
        return self.vocabulary.recognises(self.vocabulary.meaning(label))

    def is_antigen(self, label: str) -> bool:
        return bool(self.vocabulary.antigen(label))

    def label(self, column: int | None, cell: str) -> str:
        """The cell as a phenotype's label: ``4+`` under ``Anti-K`` is ``anti-K+``."""
        meant = self.vocabulary.meaning(cell)
        antigen = "" if column is None else self._reagents[column]
        sign = reaction(plain(meant)) if antigen else ""
        return antigen + sign if sign else meant

    def is_numeric(self, column: int) -> bool:
        sample = [cell for cell in self.samples[column] if not words.BLANK.fullmatch(cell)]
        return 2 * sum(map(is_amount, sample)) >= max(len(sample), 1)

    def has_fractions(self, column: int) -> bool:
        return any(
            re.fullmatch(r"-?\d*[.,](?!\d{3}$|0+$)\d+|0[.,]\d+", x) for x in self.samples[column]
        )

    def named(self, names: re.Pattern[str], columns: Iterable[int]) -> list[int]:
        return [column for column in columns if names.fullmatch(self.keys[column])]

    def says_count(self, column: int) -> bool:
        """Whether the column's heading is such as ``Count``, ``No. of donors`` or ``%``."""
        name, heading = self.keys[column], self.levels[-1][column]
        named = words.PEOPLE.fullmatch(heading.label) and not words.IDENTIFIER.fullmatch(name)
        return bool(self.sheet.headings[column] and named) or name == "n" or heading.percent

    def is_serial(self, column: int) -> bool:
        whole = [int(cell) for cell in self.samples[column] if cell.isdecimal() and len(cell) < 16]
        return len(whole) > 1 and all(b - a == 1 for a, b in pairwise(whole))

    def identifies(self, column: int) -> bool:
        """Whether the column gives each person a name or a number."""
        sample = self.samples[column]
        return bool(self.named(words.IDENTIFIER, [column])) and 2 * len(set(sample)) > len(sample)

    def may_count(self, column: int) -> bool:
        """Whether the column has numbers, however written, that may be numbers of people."""
        sample = [cell for cell in self.samples[column] if not words.BLANK.fullmatch(cell)]
        numeric = 2 * sum(bool(_STARTS_WITH_NUMBER.fullmatch(cell)) for cell in sample)
        if numeric < max(len(sample), 1) or self.named(words.NOT_PEOPLE, [column]):
            return False
        unlike_id = not re.search("id$|no$|code$", self.keys[column]) and not self.is_serial(column)
        return unlike_id or (self.says_count(column) and not self.named(words.SERIAL, [column]))

    def is_headed(self, heading: str) -> bool:
        """Whether the heading announces phenotypes."""
        system = self.vocabulary.system
        names = {key(system.name), *(key(locus.name) for locus in system.loci)} - {""}
        bare = re.sub("[()/]|(group|type|status)$", "", key(heading))
        return bare in names or _PHENOTYPE_WORDS.search(key(heading)) is not None

    def are_antigens(self, labels: Iterable[str], heading: str = "") -> bool:
        """Whether the labels are those of a typing panel, although some may be phenotypes too."""
        named = {label for label in labels if label and not words.TOTAL.search(label)}
        own, said = set(filter(self.is_antigen, named)), "antigen" in heading.lower()
        others = [label for label in named - own if words.PANEL.fullmatch(plain(label))]
        plainly = said or others or not all(map(self.is_phenotype, own))
        return bool(own and plainly) and not any(map(self.is_phenotype, named - own))

    def traits(self, labels: Iterable[str]) -> frozenset[int]:
        """The loci, and sex, of which any of these labels says something."""
        typings = (self.vocabulary.find_if_clear(self.vocabulary.meaning(x)) for x in set(labels))
        return frozenset().union(*map(self.vocabulary.system.typed, filter(None, typings)))

    def held(self, column: int) -> frozenset[int]:
        return self.traits(self.label(column, cell) for cell in set(self.samples[column]))

    def announces(self, column: int) -> bool:
        heading = self.sheet.levels[-1][column] or self.sheet.headings[column]
        named = self.is_headed(heading) or words.SEX.fullmatch(self.keys[column])
        return bool(named or self._reagents[column])

    def allele(self, cell: str) -> tuple[int, int] | None:
        """The locus of which the cell names an allele, and which allele. HLA's ``A*`` may lead."""
        for name in (cell, cell.partition("*")[2]):
            for index, locus in enumerate(self.vocabulary.asked.loci):
                if name in locus.alleles:
                    return index, locus.alleles.index(name)
        return None

    def no_phenotypes(self) -> NoPhenotypesError:
        return NoPhenotypesError(
            f"{self.sheet.name}: no heading or column holds phenotypes of "
            f"{self.vocabulary.describe()}; its headings are "
            f"{', '.join(self.sheet.headings[:12])}. Name the column with `columns`"
        )

    def people_or_counts(self, column: int) -> AllelicError:
        return AllelicError(
            f"{self.sheet.name}: no phenotype comes twice, so {self.sheet.heading(column)!r} may "
            "count people. If so, name it with `count_columns`; if not, give `per_person`"
        )

    def _reagent(self, column: int) -> str:
        """The antigen that the column is headed by, if its cells are reactions."""
        heading = self.sheet.levels[-1][column] or self.sheet.headings[column]
        if not (antigen := self.vocabulary.antigen(heading)):
            return ""
        signs = [cell for cell in map(plain, self.samples[column]) if reaction(cell)]
        labels = [other.label for other in self.levels[-1]]
        alike = (own for x, own in zip(labels, self.samples, strict=True) if self.is_antigen(x))
        # Small counts look like grades, but stand beside larger ones or under several phenotypes.
        large = any(is_amount(cell) and not reaction(cell) for own in alike for cell in own)
        rivals = self.is_phenotype(heading) and sum(map(self.is_phenotype, labels)) > 1
        digits = all(is_amount(cell) or cell == "-" for cell in signs)
        counts = large or (rivals and digits and not self.are_antigens(labels))
        return antigen if signs and not (counts and (digits or self.is_numeric(column))) else ""
