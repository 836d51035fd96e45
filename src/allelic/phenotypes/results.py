"""What a fit says of one population. ``None`` stands where the data give no number."""

from dataclasses import dataclass

Interval = tuple[float, float]


@dataclass(frozen=True)
class Point:
    """The likelihood at some frequencies. Its parameters are all alleles but each locus's last."""

    frequencies: dict[str, float]
    log_likelihood: float
    score: dict[str, float]
    information: list[list[float]]
    expected_genotypes: dict[str, float]


@dataclass(frozen=True)
class Run:
    """One method's search. ``trace`` starts with the starting point, if it was asked for."""

    frequencies: dict[str, float]
    log_likelihood: float
    iterations: int
    evaluations: int
    seconds: float
    converged: bool
    trace: list[Point]


@dataclass(frozen=True)
class Phenotype:
    observed: float
    expected: float
    frequency: float | None
    interval: Interval | None
    genotypes: dict[str, float | None]  # the probability of each, given this phenotype


@dataclass(frozen=True)
class RatioTest:
    """A likelihood-ratio (G) test."""

    statistic: float
    df: int
    p_value: float
    method: str


@dataclass(frozen=True)
class Comparison:
    """The test of whether two populations share their frequencies."""

    first: str
    second: str
    statistic: float
    df: int
    p_value: float
    method: str
    adjusted_p_value: float  # by Holm's method, for the number of pairs


@dataclass(frozen=True)
class Inbreeding:
    coefficient: float
    standard_error: float | None


@dataclass(frozen=True)
class Estimate:
    population: str
    labels: dict[str, str]
    system: str
    sample_size: float | None
    frequencies: dict[str, float | None]
    standard_errors: dict[str, float | None]
    log_likelihood: float | None
    level: float
    intervals: dict[str, Interval | None]
    phenotypes: dict[str, Phenotype]
    hardy_weinberg: RatioTest | None
    inbreeding: Inbreeding | None
    methods: dict[str, Run]
    at: Point | None
    notes: list[str]  # why a number is missing, and how the counts were read

    def __repr__(self) -> str:
        where = f" in {self.population}" if self.population else ""
        shown = [
            f"{allele} {'?' if value is None else format(value, '.4f')}"
            for allele, value in self.frequencies.items()
        ]
        return (
            f"<Estimate of {self.system}{where}: {', '.join(shown[:8])}{' ...' * (len(shown) > 8)}>"
        )
