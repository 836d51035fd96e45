"""The table that gives each sample's population."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.files.tables import Table, key, open_table

UNGROUPED = "ungrouped"
SAMPLE_COLUMNS = ("sample", "sample id", "sample name", "iid", "individual", "individual id", "id")
GROUP_COLUMNS = ("group", "population", "pop", "population code", "cluster", "cohort", "breed")
_UNNAMED_COLUMNS = [""] * 64

Groups = StrPath | Mapping[str, str]
Matcher = Callable[[str], str | None]


def read_groups(groups: Groups, samples: Sequence[str]) -> dict[str, str]:
    """The group of each of these samples, in their order, from a mapping or a table.

    Samples that it lacks, or leaves blank, form the group ``ungrouped``. Other rows are ignored.
    """
    match = _matcher(samples)
    if isinstance(groups, Mapping):
        source = "`groups`"
        named = {match(str(name)): str(group) for name, group in groups.items()}
        found = {sample: group for sample, group in named.items() if sample is not None}
    else:
        source, found = str(groups), _read_table(groups, match)
    if not found:
        raise AllelicError(
            f"{source} gives no group to any sample, such as {', '.join(samples[:3])}; "
            "it needs sample names and their groups"
        )
    return {sample: found.get(sample, UNGROUPED) for sample in samples}


def _read_table(path: StrPath, match: Matcher) -> dict[str, str]:
    """Columns are found by name; failing that, the group is the column after the samples.

    Groups that differ only in case or spacing are one.
    """
    found: dict[str, str] = {}
    spellings: dict[str, str] = {}
    with open_table(path, is_header=_is_header, names=_UNNAMED_COLUMNS) as table:
        sample_at, group_at = _columns(table, match)
        for row in table.rows():
            sample, group = match(row.cells[sample_at]), " ".join(row.cells[group_at].split())
            if sample is None or not group:
                continue
            group = spellings.setdefault(_folded(group), group)
            if found.setdefault(sample, group) != group:
                problem = f"{sample} is in both {found[sample]} and {group}"
                raise table.error(row.line, None, problem)
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _matcher(samples: Sequence[str]) -> Matcher:
    """Finds the sample that a cell names: exactly, or else alone but for case."""
    exact, alike = set(samples), Counter(map(_folded, samples))
    loose = {_folded(sample): sample for sample in samples if alike[_folded(sample)] == 1}
    return lambda cell: cell if cell in exact else loose.get(_folded(cell))


def _is_header(keys: list[str]) -> bool:
    return all(set(map(key, names)) & set(keys) for names in (SAMPLE_COLUMNS, GROUP_COLUMNS))


def _columns(table: Table, match: Matcher) -> tuple[int, int]:
    sample_at, group_at = table.find(*SAMPLE_COLUMNS), table.find(*GROUP_COLUMNS)
    if sample_at is not None and group_at is not None:
        return sample_at, group_at
    matches: Counter[int] = Counter()
    for row in table.rows():
        matches.update({at: match(cell) is not None for at, cell in enumerate(row.cells) if cell})
    # PLINK's family ID often repeats the sample's, so the last of equal columns is taken.
    sample_at = max(matches, key=lambda column: (matches[column], column), default=0)
    others = matches.keys() - {sample_at}
    return sample_at, min(others, key=lambda at: (at < sample_at, abs(at - sample_at)), default=-1)
