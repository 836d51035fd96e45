"""Which of a table's columns hold loci, GL strings, people's names and their populations."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from allelic.errors import AllelicError
from allelic.files.tables import Table, key

NAME_COLUMNS = (
    *("id", "sample", "sample id", "donor", "donor id", "person", "individual", "subject"),
    *("subject id", "patient", "patient id", "name", "iid"),
)
_GL_COLUMNS = {"gl", "glstring", "glstrings", "genotype", "typing"}
# A_1, A.a1, A allele 1, A (1), A-1, A1 and A_a.
_COPY = re.compile(
    r"(.*?\w)(?:[\s_.\-]+(?:a|allele)|[\s_.\-]*allele)?[\s_.\-(]*(\d)\)?|(.+)[_.]([ab])", re.I
)
_GL_STRING = re.compile(r"[^\s*]+\*\S.*[+^|]|[\w-]+\*\d+:\d")


class Columns(NamedTuple):
    loci: dict[str, tuple[int, int]]
    gl_strings: list[int]
    name: int | None
    population: int | None

    def used(self) -> list[int]:
        paired = [column for pair in self.loci.values() for column in pair]
        others = [column for column in (self.name, self.population) if column is not None]
        return sorted({*paired, *self.gl_strings, *others})


def is_header(keys: list[str]) -> bool:
    """A row of data may repeat a cell or number its cells too, but its cells are no names."""
    names = [name for name in keys if name[:1].isalpha() and not re.search("[*:]", name)]
    stems = [name[:-1] for name in names if name.endswith("1")]
    is_paired = any(f"{stem}2" in names for stem in stems)
    return len(names) >= len(keys) - 1 and (is_paired or not _GL_COLUMNS.isdisjoint(names))


def is_gl_string(cell: str) -> bool:
    return bool(_GL_STRING.match(cell))


def find_columns(table: Table, first_rows: Sequence[list[str]], by: str | None) -> Columns:
    population = None if by is None else table.find(by)
    listed = f"its columns are {', '.join(table.header)[:300]}"
    if by is not None and population is None:
        raise AllelicError(f"{table.name} has no column {by} for `by`; {listed}")
    loci = _pairs(table)
    paired = {column for pair in loci.values() for column in pair}
    others = [at for at in range(len(table.header)) if at not in paired and at != population]
    gl_strings = [at for at in others if any(is_gl_string(row[at]) for row in first_rows)]
    for at in others:
        is_lone = re.search(r"[_.]a?[12]$", table.header[at]) or at in gl_strings
        if is_lone and not any(re.search(r"[+^]", row[at]) for row in first_rows):
            problem = "this looks like one copy of a locus, but no column has the other"
            raise table.error(table.header_line, at, f"{problem}; name them as in A_1 and A_2")
    if not (loci or gl_strings):
        raise AllelicError(
            f"{table.name} needs two columns for each locus, as in A_1 and A_2, or a column of "
            f"GL strings; {listed}"
        )
    name = table.find(*NAME_COLUMNS)
    if name is None and 0 in others and 0 not in gl_strings:
        name = 0 if len({row[0] for row in first_rows}) == len(first_rows) else None
    return Columns(loci, gl_strings, name, population)


def _pairs(table: Table) -> dict[str, tuple[int, int]]:
    """Columns whose names end in 1 and 2, or are the same but for the .1 that R and pandas add."""
    same, numbered = defaultdict(list), defaultdict(list)
    for at, name in enumerate(table.header):
        repeats = at > 0 and name in (f"{table.header[at - 1]}{mark}1" for mark in "._")
        same[key(table.header[at - repeats])].append(at)
    loci = {
        table.header[at[0]]: (at[0], at[1]) for name, at in same.items() if name and len(at) == 2
    }
    for name, (at, *more) in same.items():
        if name and not more and (copy := _COPY.fullmatch(table.header[at])):
            stem, number = filter(None, copy.groups())
            numbered[key(stem)].append((number.lower(), at, stem))
    for copies in map(sorted, numbered.values()):
        if "".join(number for number, *_ in copies) in ("12", "ab"):
            loci[copies[0][2]] = copies[0][1], copies[1][1]
    for name, columns in loci.items():
        if name[-2:] in ("_1", "_2"):
            raise table.error(table.header_line, columns[0], "two columns have this name")
    return dict(sorted(loci.items(), key=lambda locus: min(locus[1])))
