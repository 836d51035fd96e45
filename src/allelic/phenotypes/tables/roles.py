"""Gives each column of a sheet its role: phenotypes, numbers of people, or labels."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from allelic.errors import AllelicError
from allelic.files.table_layout import key
from allelic.phenotypes.labels import plain
from allelic.phenotypes.request import Reading
from allelic.phenotypes.tables import words
from allelic.phenotypes.tables.cells import Cells, NoPhenotypesError
from allelic.phenotypes.tables.words import TOTAL, is_amount, reaction

_DESCRIBING = (words.POPULATION, words.IDENTIFIER, words.SEX)
_YEARS = range(1900, 2100)


class Roles(NamedTuple):
    phenotypes: list[int]
    alleles: list[tuple[int, int]]  # a person's two alleles at a locus
    antigens: int | None  # the column, if each row tallies one antigen
    numbers: list[int]  # which may count people
    labels: list[int]
    wide: bool  # whether the headings of the numbers are phenotypes

    @property
    def stubs(self) -> list[int]:
        """The columns that say what class of people a row counts."""
        return [*self.phenotypes, *([] if self.antigens is None else [self.antigens])]


def assign(cells: Cells, reading: Reading) -> Roles:
    sheet = cells.sheet
    if not len(sheet):
        raise NoPhenotypesError(f"{sheet.name} has no rows under its header")
    named = (reading.columns, reading.count_columns, [reading.by] if reading.by else [])
    chosen, counts, by = ([at for name in names for at in sheet.named(name)] for names in named)
    ignored = [column for name in reading.ignore for column in sheet.named(name)]
    used = [at for at, heading in enumerate(sheet.headings) if heading or any(sheet.columns[at])]
    free = [at for at in used if at not in (*chosen, *counts, *by, *ignored)]

    pairs = _allele_pairs(cells, chosen or free, chosen=bool(chosen))
    paired = [column for pair in pairs for column in pair]
    panel = next((at for at in free if not chosen and _is_panel(cells, at)), None)
    holding = [at for at in free if at not in (*paired, panel) and _holds_phenotypes(cells, at)]
    sure = [at for at in holding if cells.announces(at)]
    if chosen or pairs:
        holding = sure = [at for at in chosen if at not in paired] + cells.named(words.SEX, holding)

    # Headings are phenotypes too, unless a column has been announced as holding the same locus.
    counted = [at for at in counts or free if at not in sure and _counts_phenotype(cells, at)]
    across = cells.traits(level[at].label for level in cells.levels for at in counted)
    known = frozenset().union(*map(cells.held, sure))
    wide = len(counted) > bool(holding) and not (pairs or across & known or reading.per_person)
    known |= across if wide else set()
    loose = [at for at in holding if at not in sure and not cells.held(at) & known]
    # Signs under a heading that is not the system's may be any test's results.
    clear = [at for at in loose if not (cells.keys[at] and _are_signs(cells, at, bare=True))]
    phenotypes = sorted(sure + (clear if known or clear or panel is not None else loose))
    if wide and cells.are_antigens(cells.levels[-1][at].label for at in counted):
        phenotypes = [at for at in free if at not in counted and _are_signs(cells, at)]

    stubs = [*phenotypes, *paired, *([] if panel is None else [panel])]
    if not (stubs or wide):
        raise cells.no_phenotypes()
    for name in chain(*named):  # only now, since a sheet of notes need not have these columns
        sheet.choose(name)
    rest = [at for at in free if at not in stubs]
    numbers = counts or _numbers(cells, rest, counted if wide else [], min(stubs or counted))
    if wide and panel is None and not counts:
        numbers = _without_strays(cells, numbers, counted)
    return Roles(
        phenotypes, pairs, panel, numbers, [at for at in used if at not in stubs + numbers], wide
    )


def _holds_phenotypes(cells: Cells, column: int) -> bool:
    if words.SEX.fullmatch(cells.keys[column]):
        return cells.vocabulary.system.x_linked
    labels = [cells.label(column, x) for x in cells.samples[column] if not TOTAL.search(x)]
    found = sum(map(cells.vocabulary.recognises, labels))
    if not cells.announces(column):  # under a phenotype, a dash is no RhD type
        is_counted = cells.is_phenotype(cells.levels[-1][column].label)
        return 2 * found > len(labels) and not (is_counted or cells.is_numeric(column))
    numeric = cells.is_numeric(column) and (
        2 * found <= len(labels) or _counts_label(cells, column)
    )
    return found > 0 and not numeric


def _counts_label(cells: Cells, column: int) -> bool:
    """Whether a column of numbers is headed by a phenotype, and is not a reagent's."""
    plain_cells = all(cells.label(column, cell) == cell for cell in cells.samples[column])
    return plain_cells and any(cells.is_phenotype(level[column].label) for level in cells.levels)


def _are_signs(cells: Cells, column: int, *, bare: bool = False) -> bool:
    signs = [cell for cell in cells.samples[column] if not TOTAL.search(cell)]
    signed = all(reaction(plain(x)) and not (bare and "rh" in x.lower()) for x in signs)
    return bool(signs) and signed and not cells.is_numeric(column)


def _is_panel(cells: Cells, column: int) -> bool:
    sample = cells.samples[column]
    if not cells.are_antigens(sample, cells.sheet.headings[column]):
        return False
    usual = [x for x in sample if words.PANEL.fullmatch(plain(x))]
    return "antigen" in cells.keys[column] or 2 * len(set(usual)) > len(sample)


def _counts_phenotype(cells: Cells, column: int) -> bool:
    """Whether the column's heading is a phenotype or an antigen, over what may be counts."""
    labels = [level[column].label for level in cells.levels]
    named = any(cells.is_phenotype(x) or cells.is_antigen(x) for x in labels)
    texts = (x for x in cells.samples[column] if not is_amount(x) and not words.BLANK.fullmatch(x))
    return named and not any(map(cells.is_phenotype, texts))


def _numbers(cells: Cells, columns: list[int], counted: list[int], start: int) -> list[int]:
    """The columns of numbers, less those that describe the rows. Phenotypes begin at ``start``."""
    found = [at for at in columns if at in counted or cells.may_count(at) or _is_total(cells, at)]

    def describes(column: int) -> bool:
        sample, name = cells.samples[column], cells.keys[column]
        if cells.says_count(column) or words.SIZE.fullmatch(name):
            return column < start and bool(words.SERIAL.fullmatch(name)) and cells.is_serial(column)
        named = any(kind.fullmatch(name) for kind in _DESCRIBING)
        if column > start:  # "Study" may be a population's counts, or the number of a study
            return named and (bool(counted) or 2 * len(set(sample)) <= len(sample))
        years = all(cell.isdecimal() and len(cell) == 4 and int(cell) in _YEARS for cell in sample)
        return named or years or cells.is_serial(column) or (not counted and found[-1] > start)

    return [at for at in found if at in counted or not describes(at)]


def _is_total(cells: Cells, column: int) -> bool:
    """Whether the column has numbers under a heading such as ``n``, ``%`` or ``Total``."""
    labels = [cells.vocabulary.meaning(level[column].label) for level in cells.levels]
    named = words.PEOPLE.fullmatch(labels[-1]) or words.SIZE.fullmatch(key(labels[-1]))
    return bool(named or any(map(TOTAL.search, labels))) and cells.is_numeric(column)


def _without_strays(cells: Cells, numbers: list[int], counted: list[int]) -> list[int]:
    """Beside phenotypes, other numbers may be people. Fractions are not, and a total would tell."""

    def is_percent(column: int) -> bool:
        return cells.levels[-1][column].percent or "%" in "".join(cells.samples[column][:1])

    others = [at for at in numbers if at not in counted]
    totals = [at for at in others if _is_total(cells, at)]
    strays = [at for at in others if at not in totals]
    if any(cells.are_antigens(heading.label for heading in level) for level in cells.levels):
        strays = [
            at for at in strays if not words.PANEL.fullmatch(plain(cells.levels[0][at].label))
        ]
    whole = any(not is_percent(at) for at in counted)
    whole = whole and not any(cells.has_fractions(at) and not is_percent(at) for at in counted)
    totalled = any(cells.keys[at] and not is_percent(at) for at in totals)
    for stray in (at for at in strays if not (whole and (totalled or cells.has_fractions(at)))):
        raise AllelicError(
            f"{cells.sheet.name}: {cells.sheet.heading(stray)!r} is not a phenotype of "
            f"{cells.vocabulary.describe()}; say what it counts as (a phenotype, NA or Total) "
            "with `treat`, or copy it uncounted with `ignore`"
        )
    return [at for at in numbers if at not in strays]


def _allele_pairs(cells: Cells, columns: Sequence[int], *, chosen: bool) -> list[tuple[int, int]]:
    """Neighbours such as ``A_1`` and ``A_2``, or chosen ones, with alleles in their cells."""

    def locus(column: int) -> int | None:
        found = [cells.allele(cell) for cell in cells.samples[column]]
        loci = [allele[0] for allele in found if allele]
        others = (x for x, allele in zip(cells.samples[column], found, strict=True) if not allele)
        holds = 2 * len(loci) > len(found) and not any(map(cells.is_phenotype, others))
        return loci[0] if holds and not cells.is_phenotype(cells.sheet.headings[column]) else None

    pairs: list[tuple[int, int]] = []
    for first, second in pairwise(columns):
        one, other = cells.keys[first], cells.keys[second]
        twins = other in ("", one, f"{one}1", f"{one}2") or (
            one[:-1] == other[:-1] and one[-1:] + other[-1:] in ("12", "ab")
        )
        taken = bool(pairs) and pairs[-1][1] == first
        if (chosen or twins) and not taken and locus(first) == locus(second) is not None:
            pairs.append((first, second))
    return pairs
