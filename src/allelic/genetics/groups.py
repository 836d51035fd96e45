"""The table that gives each sample's population."""

import difflib
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from allelic.errors import AllelicError, AllelicWarning
from allelic.files.output import StrPath
from allelic.files.tables import Table, key, open_table

UNGROUPED = "ungrouped"
SAMPLE_COLUMNS = ("sample", "sample id", "sample name", "iid", "individual", "individual id", "id")
GROUP_COLUMNS = ("group", "population", "pop", "population code", "cluster", "cohort", "breed")
_MOST_NAMED = 20  # in a warning
_UNNAMED_COLUMNS = [""] * 64

Groups = StrPath | Mapping[str, str]
Matcher = Callable[[str], str | None]


def read_groups(groups: Groups, samples: Sequence[str]) -> dict[str, str]:
    """The group of each of these samples, in their order, from a mapping or a table.

    Samples that it lacks, or leaves blank, form the group ``ungrouped`` and are named in a
    warning. Other rows are ignored.
    """
    match = matcher(samples)
    if isinstance(groups, Mapping):
        pairs = (
            (str(name), str(group)) for name, group in groups.items() if group not in ("", None)
        )
        source, found = "`groups`", {match(name) or name: group for name, group in pairs}
    else:
        source, found = str(groups), _read_table(groups, match)
    ungrouped = [sample for sample in samples if sample not in found]
    if len(ungrouped) == len(samples):
        raise AllelicError(
            f"{source} gives no group to any sample, such as {', '.join(samples[:3])}; "
            "it needs sample names and their groups"
        )
    if ungrouped:
        others = sorted(found.keys() - set(samples))
        warnings.warn(f"{source} {_lacks(ungrouped, others)}", AllelicWarning, stacklevel=2)
    return {sample: found.get(sample, UNGROUPED) for sample in samples}


def _lacks(ungrouped: list[str], others: list[str]) -> str:
    """Names the samples without a group, and the other names, with the likely slips first."""

    def some(names: list[str]) -> str:
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        return ", ".join(map(repr, names[:_MOST_NAMED])) + more

    message = f"gives no group to {some(ungrouped)}, which count as {UNGROUPED}"
    slips = [difflib.get_close_matches(name, others, 1) for name in ungrouped[:_MOST_NAMED]]
    others = list(dict.fromkeys([*(name for close in slips for name in close), *others]))
    return f"{message}; it names {some(others)}, which are not samples" if others else message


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
            if not (group and row.cells[sample_at]):
                continue
            if sample is None:
                found[row.cells[sample_at]] = group
                continue
            group = spellings.setdefault(folded(group), group)
            if found.setdefault(sample, group) != group:
                problem = f"{sample} is in both {found[sample]} and {group}"
                raise table.error(row.line, None, problem)
    return found


def folded(name: str) -> str:
    """The same for names that differ only in letter case or in how Unicode spells them."""
    return unicodedata.normalize("NFKC", name).casefold()


def matcher(samples: Sequence[str]) -> Matcher:
    """Finds the sample that a cell names: exactly, or else alone but for case."""
    exact, alike = set(samples), Counter(map(folded, samples))
    loose = {folded(sample): sample for sample in samples if alike[folded(sample)] == 1}
    return lambda cell: cell if cell in exact else loose.get(folded(cell))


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
