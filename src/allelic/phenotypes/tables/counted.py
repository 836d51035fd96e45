"""What one sheet says, once it has been read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from allelic.fitting.batch import Bools, Floats
from allelic.phenotypes.system import System, Typing


@dataclass
class Counted:
    """Arrays run over the populations, and the dictionaries are by population."""

    system: System
    counts: dict[Typing, Floats]
    people: Floats
    sized: Bools
    names: list[str]
    labels: dict[str, list[str]]
    account: list[str]  # how the sheet was read, clause by clause
    problems: dict[int, str] = field(default_factory=dict)
    bad_rows: list[str] = field(default_factory=list)  # people, or totals
    notes: dict[int, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def clause(words: str, names: Iterable[str], most: int = 6) -> list[str]:
    """The words with the first few names in place of ``{}``, or nothing if there are no names."""
    distinct = dict.fromkeys(names)
    more = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    shown = ", ".join(name[:40] for name in islice(distinct, most))
    return [words.format(shown + more)] if distinct else []
