"""What a user asks for: how to read the data, and what to compute. Each is checked as it is set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from allelic.errors import UsageError

Frequencies = Mapping[str, float] | Sequence[float]  # by allele, or in the order of the alleles

METHODS = ("em", "newton", "nelder-mead")
MAX_PEOPLE = 10**12
MAX_REPLICATES = 100_000


@dataclass(frozen=True)
class Reading:
    sample_size: float | None = None
    units: str | None = None
    by: str | None = None
    columns: Sequence[str] = ()
    count_columns: Sequence[str] = ()
    per_person: bool = False
    sheets: Sequence[str] = ()
    treat: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        if self.sample_size is not None and not 1 <= self.sample_size <= MAX_PEOPLE:
            raise UsageError(f"`sample_size` must be from 1 to {MAX_PEOPLE:,}")
        if self.units not in (None, "counts", "percent"):
            raise UsageError("`units` must be counts or percent")
        if self.per_person and self.count_columns:
            raise UsageError("give `per_person` or `count_columns`, but not both")


@dataclass(frozen=True)
class Request:
    level: float
    bootstrap: int
    seed: int
    full: bool | None  # None: unless there are very many populations or phenotypes
    method: str
    start: Frequencies | None
    tolerance: float | None
    trace: bool
    at: Frequencies | None

    def __post_init__(self) -> None:
        check_level(self.level)
        if not 0 <= self.bootstrap <= MAX_REPLICATES:
            raise UsageError(f"`bootstrap` must be from 0 to {MAX_REPLICATES:,}")
        if self.seed < 0:
            raise UsageError("`seed` must not be negative")
        if self.tolerance is not None and not 0 < self.tolerance < 1:
            raise UsageError("`tolerance` must lie between 0 and 1, such as 1e-6")
        if not set(self.methods) <= set(METHODS):
            raise UsageError(f"`method` must be auto, {', '.join(METHODS)} or all")

    @property
    def methods(self) -> tuple[str, ...]:
        """The classical methods to run beside the default one."""
        name = self.method.lower().replace("_", "-")
        if name == "auto":
            return METHODS if self.trace or self.tolerance or self.start is not None else ()
        return METHODS if name == "all" else (name,)


def check_level(level: float) -> None:
    if not 0.01 <= level <= 0.999999:
        raise UsageError("`level` must be from 0.01 to 0.999999, such as 0.95")


def listed(names: str | Sequence[str]) -> list[str]:
    return list(map(str, [names] if isinstance(names, str | int) else names))
