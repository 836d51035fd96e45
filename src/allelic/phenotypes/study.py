"""An analysis, population by population: numbers by name, and words where there is no number."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import overload

import numpy as np

from allelic.errors import AllelicError
from allelic.fitting.batch import Bools, Floats
from allelic.phenotypes import methods
from allelic.phenotypes.analysis import MOST_FULL_POPULATIONS, MOST_PROFILED_PHENOTYPES, Analysis
from allelic.phenotypes.fit_tests import Tests
from allelic.phenotypes.maximum import agreed
from allelic.phenotypes.pairs import Pairs, compare_pairs
from allelic.phenotypes.points import evaluate
from allelic.phenotypes.results import (
    Comparison,
    Estimate,
    Inbreeding,
    Interval,
    Phenotype,
    RatioTest,
    Run,
)

MOST_PAIRED, MOST_SHOWN_IN_PAIRS = 2000, 250


class Study(Sequence[Estimate]):
    """The estimates of several populations, by position or by name."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.survey = analysis, analysis.survey
        self._model = analysis.survey.model

    def __len__(self) -> int:
        return len(self.survey.names)

    def __repr__(self) -> str:
        count = "1 population" if len(self) == 1 else f"{len(self):,} populations"
        return f"<Study of {self._model.system.name} in {count}>"

    @overload
    def __getitem__(self, which: int | str) -> Estimate: ...
    @overload
    def __getitem__(self, which: slice) -> list[Estimate]: ...
    def __getitem__(self, which: int | str | slice) -> Estimate | list[Estimate]:
        if isinstance(which, slice):
            return [self._estimate(column) for column in range(len(self))[which]]
        if isinstance(which, str):
            if (count := self.survey.names.count(which)) != 1:
                raise KeyError(f"{count} populations are named {which!r}")
            which = self.survey.names.index(which)
        return self._estimate(range(len(self))[which])

    @property
    def homogeneity(self) -> RatioTest | None:
        """The test of whether all the populations share their frequencies."""
        return self.analysis.homogeneity and _test(self.analysis.homogeneity, 0)

    @cached_property
    def pairs(self) -> list[Comparison]:
        """Each pair of the populations whose sizes are known, with its test."""
        if not (compared := self.compared):
            return []
        names = self.survey.names
        tests = zip(*(own.tolist() for own in compared.tests), strict=True)
        return [
            Comparison(names[first], names[second], g, df, p, p_value_method(n, small), adjusted)
            for (first, second), (g, df, p, small, n), adjusted in zip(
                compared.members.T.tolist(), tests, compared.adjusted.tolist(), strict=True
            )
        ]

    @cached_property
    def compared(self) -> Pairs | None:
        """The pairs as arrays, if there are any."""
        if (size := self.survey.sized.sum()) > MOST_PAIRED:
            raise AllelicError(f"at most {MOST_PAIRED:,} populations can be compared in pairs")
        analysis = self.analysis
        return compare_pairs(self.survey, analysis.maxima, analysis.bootstrap) if size > 1 else None

    @property
    def shows_pairs(self) -> bool:
        """Whether the text, the JSON and the report have the pairs without being asked."""
        return self.analysis.full and 2 < self.survey.sized.sum() <= MOST_SHOWN_IN_PAIRS

    @property
    def problems(self) -> list[str]:
        """Each row that was left out, and why."""
        return self.survey.problems

    @property
    def remarks(self) -> list[str]:
        """What holds for every population: how the input was read, and what was not computed."""
        analysis, remarks = self.analysis, list(self.survey.remarks)
        if not analysis.full and analysis.request.full is None:
            remarks.append(
                f"With over {MOST_FULL_POPULATIONS:,} populations, intervals, bootstraps and "
                "inbreeding are left out. `full` adds them."
            )
        if analysis.allele_intervals is not None and analysis.class_intervals is None:
            remarks.append(
                f"With over {MOST_PROFILED_PHENOTYPES} phenotypes, their intervals are left out. "
                "`full` adds them."
            )
        return remarks

    @cached_property
    def notes(self) -> dict[int, list[str]]:
        """For each population that has any, what a reader must know beside its numbers."""
        analysis, sized = self.analysis, self.survey.sized
        notes = defaultdict(list, {at: list(own) for at, own in self.survey.notes.items()})

        def add(where: Bools, note: str) -> None:
            for column in np.flatnonzero(where).tolist():
                notes[column].append(note)

        def name(which: Bools, note: str) -> None:
            for column in np.flatnonzero(which.any(axis=0)).tolist():
                alleles = (self._model.alleles[at] for at in np.flatnonzero(which[:, column]))
                notes[column].append(note.format(", ".join(alleles)))

        add(~sized, "Percentages without a sample size give estimates only.")
        name(analysis.unidentified, "These data cannot identify {}: other values fit as well.")
        name(
            (analysis.p == 0) & sized, "No standard error for {}, estimated at 0: see the interval."
        )
        for method, short in analysis.fell_short.items():
            add(short, f"{method} stopped short of the highest maximum, which is given instead.")
        add(sized & (analysis.hardy_weinberg.df <= 0), "No degrees of freedom for a test of fit.")
        if analysis.inbreeding:
            add(
                sized & np.isnan(analysis.inbreeding.estimate),
                "These data cannot identify an inbreeding coefficient.",
            )
        return dict(notes)

    def run(self, method: str, column: int, *, trace: bool) -> Run:
        """One of the analysis's methods on one population."""
        solution, values, seconds = self.analysis.outcomes[method]
        return Run(
            dict(zip(self._model.alleles, solution.x[:, column].tolist(), strict=True)),
            float(values[column]),
            int(solution.iterations[column]),
            int(solution.evaluations[column]),
            seconds,
            bool(solution.converged[column]),
            evaluate(self._model, self._counts(column), self.path(method, column)) if trace else [],
        )

    def path(self, method: str, column: int) -> Floats:
        """Where a method stands at the start of each round, as (alleles, rounds)."""
        likelihood = self._model.likelihood(self._counts(column))
        return methods.path(
            method, likelihood, self.analysis.start, self.analysis.request.tolerance
        )

    def _counts(self, column: int) -> Floats:
        return self.survey.counts[:, [column]]

    def _estimate(self, column: int) -> Estimate:
        analysis, survey, request = self.analysis, self.survey, self.analysis.request
        alleles, counts = self._model.alleles, self._counts(column)
        f, f_error = _numbers(row[column] for row in analysis.inbreeding or ()) or (None, None)
        bounds = _intervals(analysis.allele_intervals, column, len(alleles))
        errors = _numbers(analysis.standard_errors[:, column])
        return Estimate(
            population=survey.names[column],
            labels={name: cells[column] for name, cells in survey.labels.items()},
            system=self._model.system.name,
            sample_size=round(float(survey.people[column]), 6) if survey.sized[column] else None,
            frequencies=dict(zip(alleles, _numbers(analysis.p[:, column]), strict=True)),
            standard_errors=dict(zip(alleles, errors, strict=True)),
            log_likelihood=_numbers([analysis.log_likelihood[column]])[0],
            level=request.level,
            intervals=dict(zip(alleles, bounds, strict=True)),
            phenotypes=self._phenotypes(column) if analysis.full else {},
            hardy_weinberg=_test(analysis.hardy_weinberg, column),
            inbreeding=None if f is None else Inbreeding(f, f_error),
            methods={
                name: self.run(name, column, trace=request.trace) for name in analysis.outcomes
            },
            at=None if analysis.at is None else evaluate(self._model, counts, analysis.at)[0],
            notes=self.notes.get(column, []),
        )

    def _phenotypes(self, column: int) -> dict[str, Phenotype]:
        model, analysis = self._model, self.analysis
        equals = analysis.maxima.equals(column)
        frequencies, genotypes = model.frequencies(equals), model.genotype_frequencies(equals)
        predicted = _numbers(agreed(frequencies))
        bounds = _intervals(analysis.class_intervals, column, len(model.classes))
        phenotypes = {}
        for index, label in enumerate(model.labels):
            members = model.genotypes_of(index)
            with np.errstate(invalid="ignore"):  # nobody is expected to have the phenotype
                given = genotypes[members] / frequencies[index]
            chances = _numbers(agreed(given)) if len(members) > 1 else [1.0]
            phenotypes[label] = Phenotype(
                float(self.survey.counts[index, column]),
                float(analysis.expected[index, column]),
                predicted[index],
                bounds[index],
                {model.genotypes.names[at]: c for at, c in zip(members, chances, strict=True)},
            )
        return phenotypes


def p_value_method(replicates: int, small: bool) -> str:
    if replicates:
        return f"bootstrap of {replicates}"
    return "chi-square with small counts" if small else "chi-square"


def _test(tests: Tests, column: int) -> RatioTest | None:
    statistic, df, p_value, small, replicates = (values[column].item() for values in tests)
    return RatioTest(statistic, df, p_value, p_value_method(replicates, small)) if df > 0 else None


def _numbers(values: Iterable[float]) -> list[float | None]:
    return [None if math.isnan(value) else float(value) for value in values]


def _intervals(bounds: Floats | None, column: int, count: int) -> list[Interval | None]:
    if bounds is None:
        return [None] * count
    return [
        None if math.isnan(low) else (low, high) for low, high in bounds[..., column].T.tolist()
    ]
