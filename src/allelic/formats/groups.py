"""The table that gives each sample's population."""

from collections.abc import Sequence

from allelic.errors import AllelicError
from allelic.formats.output import StrPath
from allelic.formats.tables import Table, key, open_table

UNGROUPED = "ungrouped"
SAMPLE_COLUMNS = ("sample", "sample id", "sample name", "iid", "individual", "individual id", "id")
GROUP_COLUMNS = ("group", "population", "pop", "population code", "cluster", "cohort", "breed")
_MOST_COLUMNS = 64


def read_groups(path: StrPath, samples: Sequence[str]) -> dict[str, str]:
    """The group of each of these samples, in their order.

    Columns are found by name; failing that, the group is the column after the samples. Samples
    that the table lacks, or leaves blank, form the group ``ungrouped``. Other rows are ignored.
    """
    wanted = set(samples)
    found: dict[str, str] = {}
    unnamed = [""] * _MOST_COLUMNS
    with open_table(path, is_header=_is_header, names=unnamed) as table:
        sample_at, group_at = _columns(table, wanted)
        for row in table.rows():
            sample, group = row.cells[sample_at], row.cells[group_at]
            if sample in wanted and group and found.setdefault(sample, group) != group:
                raise table.error(
                    row.line, None, f"{sample} is in both {found[sample]} and {group}"
                )
        if not found:
            raise AllelicError(
                f"{table.name} gives no group to any sample, such as {', '.join(samples[:3])}"
                "; it needs a column of sample names, spelled alike, and one of groups"
            )
    return {sample: found.get(sample, UNGROUPED) for sample in samples}


def _is_header(keys: list[str]) -> bool:
    return all(set(map(key, names)) & set(keys) for names in (SAMPLE_COLUMNS, GROUP_COLUMNS))


def _columns(table: Table, samples: set[str]) -> tuple[int, int]:
    sample_at, group_at = table.find(*SAMPLE_COLUMNS), table.find(*GROUP_COLUMNS)
    if sample_at is not None and group_at is not None:
        return sample_at, group_at
    named = [0] * _MOST_COLUMNS
    width = 2
    for row in table.rows():
        for column, cell in enumerate(row.cells):
            if cell:
                named[column] += cell in samples
                width = max(width, column + 1)
    # PLINK's family ID often repeats the sample's, so the last of equal columns is taken.
    sample_at = max(range(width), key=lambda column: (named[column], column))
    return sample_at, sample_at + 1 if sample_at + 1 < width else sample_at - 1
