"""Tables of people: a PED, FAM or PSAM file, or any table of samples with their sex or parents."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from allelic.files.output import StrPath
from allelic.files.tables import Row, Table, key, open_table
from allelic.genetics.groups import SAMPLE_COLUMNS, matcher


class Person(NamedTuple):
    """One row. The columns are in PED's order, and those that a table lacks are empty."""

    line: int
    family: str = ""
    name: str = ""
    father: str = ""
    mother: str = ""
    sex: str = ""


_FAMILY = "family", "family id", "fid", "fam", "fam id", "pedigree", "kindred", "kindred id"
_NAME = *SAMPLE_COLUMNS, "child", "child id", "proband", "offspring"
_FATHER = "father", "father id", "paternal id", "paternal", "pat", "pat id", "dad", "sire"
_MOTHER = "mother", "mother id", "maternal id", "maternal", "mat", "mat id", "mum", "mom", "dam"
_SEX = "sex", "gender"
_PED_COLUMNS = len(Person._fields) - 1
_MOST_COLUMNS = 256  # a file with more is a PLINK .ped with genotypes, whose lines may be huge
_BYTES_TO_JUDGE = 1 << 16


def read_people(path: StrPath, samples: Sequence[str]) -> list[Person]:
    """Every row, with the samples' names spelled as in ``samples``."""
    match = matcher(samples)

    def spelled(name: str) -> str:
        return match(name) or match(name.removesuffix(".0")) or name  # pandas adds that to numbers

    rows = _genotyped_rows(Path(path)) if _has_genotypes(Path(path)) else _rows(path, samples)
    return [
        row._replace(name=spelled(row.name), father=spelled(row.father), mother=spelled(row.mother))
        for row in rows
    ]


def _is_header(keys: list[str]) -> bool:
    sex, father, mother = (set(map(key, names)) & set(keys) for names in (_SEX, _FATHER, _MOTHER))
    # People are often called father and mother, but their child's row has a number for its sex.
    is_row = any(each.lstrip("-").isdigit() for each in keys)
    return bool(sex or (father and mother and not is_row and set(map(key, _NAME)) & set(keys)))


def _rows(path: StrPath, samples: Sequence[str]) -> Iterator[Person]:
    with open_table(path, is_header=_is_header, names=[""] * _MOST_COLUMNS) as table:
        rows = list(table.rows())
        if any(table.header):
            columns = _named_columns(table, rows, samples)
            return (
                Person(row.line, *("" if at is None else row.cells[at] for at in columns))
                for row in rows
            )
    if any(_ped_row(row).sex for row in rows):
        return map(_ped_row, rows)
    return (Person(row.line, name=row.cells[0], sex=row.cells[1]) for row in rows)


def _named_columns(table: Table, rows: list[Row], samples: Sequence[str]) -> list[int | None]:
    columns = [table.find(*names) for names in (_FAMILY, _NAME, _FATHER, _MOTHER, _SEX)]
    if columns[1] is None:  # of the other columns that name the most samples, the first
        others = (at for at in range(len(table.header)) if at not in columns[2:])
        named = {at: len(set(samples) & {row.cells[at] for row in rows}) for at in others}
        columns[1] = max(filter(named.get, named), key=named.__getitem__, default=None)
    return columns


def _ped_row(row: Row) -> Person:
    """A row whose tabs make too few cells was typed with tabs here and spaces there."""
    cells = row.cells[:_PED_COLUMNS]
    is_mixed = not cells[-1] and any(" " in cell for cell in cells)
    return Person(row.line, *(" ".join(cells).split() if is_mixed else cells)[:_PED_COLUMNS])


def _has_genotypes(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        cells = file.readline(_BYTES_TO_JUDGE).split()
    return len(cells) > _MOST_COLUMNS and cells[_PED_COLUMNS - 1].lstrip(b"-").isdigit()


def _genotyped_rows(path: Path) -> Iterator[Person]:
    with path.open(errors="replace") as file:
        for number, line in enumerate(file, 1):
            if len(cells := line.split(maxsplit=_PED_COLUMNS)) > _PED_COLUMNS:
                yield Person(number, *cells[:_PED_COLUMNS])
