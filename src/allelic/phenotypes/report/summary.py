"""A study as tables of formatted cells, for the terminal and for the HTML report alike."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from allelic.phenotypes.results import Estimate, Interval, Point, RatioTest, Run
from allelic.phenotypes.study import Study
from allelic.phenotypes.tables.counted import clause

METHOD_NAMES = {"em": "EM", "newton": "Newton", "nelder-mead": "Nelder-Mead"}
_MOST_GENOTYPES, _FEW_PHENOTYPES = 4, 9


class Section(NamedTuple):
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    lines: Sequence[str] = ()

    def columns(self) -> list[tuple[str, ...]]:
        """Each column with its heading, but for those that have nothing in them."""
        columns = zip(self.header, *self.rows, strict=True) if self.rows else ()
        return [cells for at, cells in enumerate(columns) if not at or set(cells[1:]) != {"-"}]


def number(value: float | None, missing: str = "-") -> str:
    """Four decimals, or three significant digits for a small value."""
    if value is None:
        return missing
    return f"{value:.4f}" if value == 0 or abs(value) >= 0.00995 else f"{value:#.3g}"


def people(count: float | None) -> str:
    return "-" if count is None else f"{count:,.1f}".removesuffix(".0")


def heading(estimate: Estimate) -> str:
    size = (
        "percentages" if estimate.sample_size is None else f"{people(estimate.sample_size)} people"
    )
    return ", ".join(filter(None, [estimate.system, estimate.population, size]))


def alleles(estimate: Estimate) -> Section:
    rows = [
        [
            allele,
            number(frequency, "not identifiable"),
            number(estimate.standard_errors[allele]),
            interval(estimate.intervals[allele]),
        ]
        for allele, frequency in estimate.frequencies.items()
    ]
    header = ["Allele", "Frequency", "Std. error", _interval_heading(estimate)]
    return Section("Allele frequencies", header, rows)


def unseen(estimate: Estimate) -> list[str]:
    """Of many phenotypes, those that nobody has or would be expected to."""
    phenotypes = estimate.phenotypes.items() if len(estimate.phenotypes) > _FEW_PHENOTYPES else ()
    return [label for label, own in phenotypes if not own.observed and own.expected < 0.5]


def phenotypes(estimate: Estimate, *, seen: bool = True) -> Section:
    hidden = set(unseen(estimate))
    unit = "" if estimate.sample_size else " %"
    header = ["Phenotype", f"Observed{unit}", f"Expected{unit}", "Frequency"]
    rows = [
        [
            label,
            people(phenotype.observed),
            f"{phenotype.expected:,.1f}",
            number(phenotype.frequency, "not identifiable"),
            interval(phenotype.interval),
            _genotypes(phenotype.genotypes, phenotype.frequency),
        ]
        for label, phenotype in estimate.phenotypes.items()
        if (label not in hidden) == seen
    ]
    lines = clause("Not seen, and under 0.5 expected: {}.", unseen(estimate) * seen, most=12)
    return Section("Phenotypes", [*header, _interval_heading(estimate), "Genotypes"], rows, lines)


def fit(estimate: Estimate) -> Section:
    lines = []
    if estimate.log_likelihood is not None:
        lines.append(f"Log-likelihood: {estimate.log_likelihood:.4f}")
    if estimate.hardy_weinberg:
        lines.append(f"Hardy-Weinberg: {_test(estimate.hardy_weinberg)}")
    if inbreeding := estimate.inbreeding:
        error = number(inbreeding.standard_error, "none, as F is at the end of its range")
        lines.append(f"Inbreeding: F = {inbreeding.coefficient:.4f}, standard error {error}")
    return Section("Fit", lines=lines + estimate.notes)


def methods(runs: dict[str, Run]) -> Section:
    names = list(next(iter(runs.values())).frequencies)
    rows = [
        [
            METHOD_NAMES[method] + ("" if run.converged else " (not converged)"),
            *_fixed(run.frequencies.values(), 9),
            f"{run.log_likelihood:.6f}",
            f"{run.iterations:,}",
            f"{run.evaluations:,}",
            f"{1000 * run.seconds:.2f}",
        ]
        for method, run in runs.items()
    ]
    header = ["Method", *names, "Log-likelihood", "Iterations", "Evaluations", "Time (ms)"]
    return Section("Methods", header, rows)


def trace(method: str, points: list[Point]) -> Section:
    def extras(point: Point) -> dict[str, float]:
        if method == "newton":
            return {f"score {name}": value for name, value in point.score.items()}
        return point.expected_genotypes if method == "em" else {}

    rows = [
        [
            str(round_),
            f"{point.log_likelihood:.6f}",
            *_fixed(point.frequencies.values(), 9),
            *_fixed(extras(point).values(), 4),
        ]
        for round_, point in enumerate(points, 1)
    ]
    header = ["Round", "Log-likelihood", *points[0].frequencies, *extras(points[0])]
    return Section(f"{METHOD_NAMES[method]}, at the start of each round", header, rows)


def at_point(point: Point) -> Section:
    title = "At " + ", ".join(f"{name} = {value:.6g}" for name, value in point.frequencies.items())
    if point.log_likelihood == -float("inf"):
        return Section(
            title, lines=["Log-likelihood: -inf, as an observed phenotype is impossible"]
        )
    rows = [
        [name, *_fixed([score, *information], 4)]
        for (name, score), information in zip(point.score.items(), point.information, strict=True)
    ]
    header = ["Parameter", "Score", *(f"Information {name}" for name in point.score)]
    return Section(title, header, rows, [f"Log-likelihood: {point.log_likelihood:.6f}"])


def searches(estimate: Estimate) -> Iterator[Section]:
    """Whatever was asked for of the methods and of the likelihood at a point."""
    if estimate.methods:
        yield methods(estimate.methods)
    yield from (trace(name, run.trace) for name, run in estimate.methods.items() if run.trace)
    if estimate.at:
        yield at_point(estimate.at)


def populations(study: Study, limit: int | None = None, *, errors: bool = True) -> Section:
    analysis, survey = study.analysis, study.survey
    errors = errors and bool(survey.sized.any())
    sizes = survey.people
    rows = []
    for column, name in enumerate(survey.names[:limit]):
        pairs = zip(
            *(v[:, column].tolist() for v in (analysis.p, analysis.standard_errors)), strict=True
        )
        p_value = analysis.hardy_weinberg.p_value[column]
        rows.append(
            [
                name,
                people(sizes[column] if survey.sized[column] else None),
                *(_with_error(p, error if errors else -1) for p, error in pairs),
                f"{p_value:.3g}" if p_value >= 0 else "-",
            ]
        )
    named = [f"{a} (SE)" if errors else a for a in survey.model.alleles]
    return Section("Populations", ["Population", "People", *named, "Hardy-Weinberg p"], rows)


def homogeneity(study: Study) -> Section:
    tests = filter(None, [study.homogeneity])
    return Section("Homogeneity", lines=[f"Same frequencies in all: {_test(t)}" for t in tests])


def notes(study: Study, limit: int = 20) -> Section:
    """Each note once, with the populations that it is about."""
    lines = []
    about: dict[str, list[str]] = {}
    for column, own in sorted(study.notes.items()):
        for note in own:
            about.setdefault(note, []).append(study.survey.names[column])
    for note, names in list(about.items())[:limit]:
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        lines.append(note if len(names) == len(study) else f"{'; '.join(names[:3])}{more}: {note}")
    if len(about) > limit:
        lines.append("The output table has more notes.")
    return Section("Notes", lines=lines)


def pairs(study: Study, limit: int) -> Section:
    """The pairs of populations, or those that differ most."""
    if not (study.shows_pairs and (compared := study.compared)):
        return Section("Pairs")
    names, adjusted, tests = study.survey.names, compared.adjusted, compared.tests
    order = np.lexsort((-tests.statistic, adjusted))[:limit].tolist()
    rows = [
        [
            *(names[member] for member in compared.members[:, at]),
            f"{tests.statistic[at]:,.2f}",
            str(tests.df[at]),
            _p(tests.p_value[at]),
            _p(adjusted[at]),
        ]
        for at in order
    ]
    alpha = 1 - study.analysis.request.level
    lines = [
        f"{(adjusted < alpha).sum():,} of {len(adjusted):,} pairs differ, with p below {alpha:.3g} "
        "after Holm's correction." + f" These are the {limit} clearest." * (len(adjusted) > limit)
    ]
    if doubtful := (tests.small & (tests.replicates == 0) & (tests.df > 0)).sum():
        lines.append(f"In {doubtful:,} an allele is rare, so the chi-square p is approximate.")
    return Section(
        "Pairs", ["Population", "Compared with", "G", "df", "p", "Corrected p"], rows, lines
    )


def _p(value: float) -> str:
    return f"{value:.3g}" if value > 1e-300 else "<1e-300"


def _fixed(values: Iterable[float], decimals: int) -> list[str]:
    return [f"{value:z.{decimals}f}" for value in values]


def _with_error(frequency: float, error: float) -> str:
    if not frequency >= 0:
        return "not identifiable"
    return f"{frequency:.4f} ({error:.4f})" if error >= 0 else f"{frequency:.4f}"


def interval(bounds: Interval | None) -> str:
    return " to ".join(map(number, bounds)) if bounds else "-"


def _interval_heading(estimate: Estimate) -> str:
    return f"{100 * estimate.level:g}% interval"


def _test(test: RatioTest) -> str:
    p_value = f"p = {test.p_value:.3g}" if test.p_value > 1e-300 else "p < 1e-300"
    return f"G = {test.statistic:,.3f}, {test.df:,} df, {p_value} ({test.method})"


def _genotypes(chances: dict[str, float | None], frequency: float | None) -> str:
    if len(chances) == 1:
        return next(iter(chances))
    if frequency == 0:
        return "-"
    known = [(chance, name) for name, chance in chances.items() if chance is not None]
    if len(known) < len(chances):
        return "not identifiable"
    likely = [f"{name} {c:.1%}" for c, name in sorted(known, reverse=True) if c >= 0.0005]
    return ", ".join(likely[:_MOST_GENOTYPES] + ["..."] * (len(likely) > _MOST_GENOTYPES))
