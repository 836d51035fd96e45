"""One population's likelihood, and each step of its maximisation, as methods."""

import numpy as np

from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.fitting.batch import Floats
from allelic.fitting.newton import newton_step
from allelic.phenotypes.likelihood import em_step
from allelic.phenotypes.points import evaluate, named_point
from allelic.phenotypes.request import Frequencies, Reading
from allelic.phenotypes.results import Point
from allelic.phenotypes.system import System
from allelic.phenotypes.system_file import load_system
from allelic.phenotypes.tables.reader import Counts, read_survey


class Sample:
    """The phenotype counts of one population, as a function of the allele frequencies."""

    def __init__(self, system: StrPath | System, counts: Counts) -> None:
        survey = read_survey(load_system(system), counts, Reading(units="counts"))
        if not survey.sized[0]:
            raise AllelicError("a likelihood needs counts, or percentages with their n")
        self._model, self._counts = survey.model, survey.counts
        self._likelihood = survey.model.likelihood(survey.counts)

    def phenotype_frequencies(self, at: Frequencies) -> dict[str, float]:
        """Each phenotype's frequency f under Hardy-Weinberg equilibrium."""
        frequencies = self._model.frequencies(named_point(self._model, at))
        return dict(zip(self._model.labels, frequencies[:, 0].tolist(), strict=True))

    def log_likelihood(self, at: Frequencies) -> float:
        """Σ n ln f, without the multinomial constant."""
        return self._point(at).log_likelihood

    def score(self, at: Frequencies) -> Floats:
        """The gradient with respect to all alleles but the last of each locus."""
        return np.array(list(self._point(at).score.values()))

    def information(self, at: Frequencies) -> Floats:
        """The observed information, which is minus the Hessian, for the same alleles."""
        return np.array(self._point(at).information)

    def expected_genotypes(self, at: Frequencies) -> dict[str, float]:
        """The E-step: each phenotype's count, shared among its genotypes."""
        return self._point(at).expected_genotypes

    def em_step(self, at: Frequencies) -> dict[str, float]:
        """The frequencies after one round of gene counting."""
        return self._named(em_step(self._likelihood, self._possible(at)).x)

    def newton_step(self, at: Frequencies) -> dict[str, float]:
        """The frequencies after one Newton step, shortened if it would leave or descend."""
        return self._named(newton_step(self._likelihood, self._possible(at)).x)

    def _point(self, at: Frequencies) -> Point:
        return evaluate(self._model, self._counts, named_point(self._model, at))[0]

    def _possible(self, at: Frequencies) -> Floats:
        p = named_point(self._model, at)
        if not np.isfinite(self._likelihood.value(p)[0]):
            raise AllelicError("an observed phenotype is impossible at these frequencies")
        return p

    def _named(self, p: Floats) -> dict[str, float]:
        return dict(zip(self._model.alleles, p[:, 0].tolist(), strict=True))
