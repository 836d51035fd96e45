"""Each sample's sex: one for all, a dict, a table or a PED file."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath

# A sex for everyone, or a table's path; or a sex for each sample.
SexChoice = StrPath | Mapping[str, str | int]

_SEXES = {"m": "M", "male": "M", "1": "M", "xy": "M", "f": "F", "female": "F", "2": "F", "xx": "F"}
_SEX_COLUMNS = "sex", "gender"
_PED_SAMPLE, _PED_SEX = 1, 4  # after the family; after the father and the mother
_MOST_COLUMNS = 256  # a file with more is a PLINK .ped with genotypes, whose lines may be huge
_BYTES_TO_JUDGE = 1 << 16


def sex_of(text: str) -> str | None:
    return _SEXES.get(text.lower().removesuffix(".0"))  # as pandas writes a column with gaps


def read_sexes(sexes: SexChoice, samples: Sequence[str]) -> dict[str, str]:
    """``M`` or ``F`` for every sample."""
    if isinstance(sexes, Mapping):
        given = {sample: sex_of(str(sexes.get(sample))) or "" for sample in samples}
        for sample in (sample for sample in samples if not given[sample]):
            raise UsageError(f"`sex` does not give M or F for {sample}")
        return given
    if sex := sex_of(str(sexes)):
        return dict.fromkeys(samples, sex)
    found: dict[str, str] = {}
    wanted = set(samples)
    rows = _genotyped_rows(Path(sexes)) if _has_genotypes(Path(sexes)) else _rows(sexes, wanted)
    for line, sample, text in (row for row in rows if row[1] in wanted):
        if not (sex := sex_of(text)):
            raise AllelicError(
                f"{sexes}, line {line}: the sex of {sample}, {text!r}, is not M or F"
            )
        if found.setdefault(sample, sex) != sex:
            raise AllelicError(f"{sexes}, line {line}: {sample} is listed with both sexes")
    for sample in (sample for sample in samples if sample not in found):
        raise AllelicError(f"{sexes} gives no sex for {sample}")
    return found


def _rows(path: StrPath, wanted: set[str]) -> Iterator[tuple[int, str, str]]:
    """The line, sample and sex of each row of a table."""
    from allelic.files.tables import open_table
    from allelic.genetics.groups import SAMPLE_COLUMNS

    with open_table(
        path, is_header=lambda keys: bool(set(_SEX_COLUMNS) & set(keys)), names=[""] * _MOST_COLUMNS
    ) as table:
        sex_at, sample_at, rows = (
            table.find(*_SEX_COLUMNS),
            table.find(*SAMPLE_COLUMNS),
            list(table.rows()),
        )
        if sex_at is None:
            is_pedigree = any(row.cells[_PED_SEX] for row in rows)
            sample_at, sex_at = (_PED_SAMPLE, _PED_SEX) if is_pedigree else (0, 1)
        if sample_at is None:  # of the columns that name the most samples, the first
            columns = [at for at in range(len(table.header)) if at != sex_at] or [sex_at]
            sample_at = max(columns, key=lambda at: len(wanted & {row.cells[at] for row in rows}))
    return ((row.line, row.cells[sample_at], row.cells[sex_at]) for row in rows)


def _has_genotypes(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        cells = file.readline(_BYTES_TO_JUDGE).split()
    return len(cells) > _MOST_COLUMNS and cells[_PED_SEX].lstrip(b"-").isdigit()


def _genotyped_rows(path: Path) -> Iterator[tuple[int, str, str]]:
    with path.open(errors="replace") as file:
        for number, line in enumerate(file, 1):
            if len(cells := line.split(maxsplit=_PED_SEX + 1)) > _PED_SEX:
                yield number, cells[_PED_SAMPLE], cells[_PED_SEX]
