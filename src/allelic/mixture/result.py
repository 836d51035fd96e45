"""The outcome of genotyping one table."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from allelic.errors import AllelicError
from allelic.mixture.histogram import Histogram
from allelic.mixture.model import Calls, Fit
from allelic.mixture.settings import GENOTYPES
from allelic.mixture.steps import Floats


@dataclass(frozen=True, repr=False)
class Genotyping:
    """A fit and its calls. Arrays of shape (T, ...) follow the table's rows."""

    source: str
    columns: tuple[str, ...]  # those that the counts came from
    fit: Fit
    histogram: Histogram
    threshold: float
    _rows: list[NDArray[np.int32]] | None = field(default=None, compare=False)  # each (2, rows)

    @property
    def family(self) -> str:
        return self.fit.model.family

    @property
    def pi(self) -> Floats:
        return self.fit.model.pi

    @property
    def mu(self) -> Floats:
        return self.fit.model.mu

    @property
    def rho(self) -> Floats | None:
        return self.fit.model.rho

    @property
    def iterations(self) -> int:
        return len(self.fit.rounds)

    @property
    def log_posterior(self) -> list[float]:
        """One value for each iteration."""
        return [round.log_posterior for round in self.fit.rounds]

    @property
    def loci(self) -> int:
        return self.histogram.size

    @property
    def snvs(self) -> int:
        return int(self.histogram.loci[self.pair_calls.is_snv].sum())

    @property
    def genotype_counts(self) -> dict[str, int]:
        """How many loci have each class as their likeliest."""
        likeliest = self.pair_calls.genotypes
        return {name: int(self.histogram.loci[likeliest == name].sum()) for name in GENOTYPES}

    @property
    def is_snv(self) -> NDArray[np.bool_]:
        """(T,): whether each locus is called."""
        return self.pair_calls.is_snv[self._pair_of_row]

    @property
    def genotypes(self) -> NDArray[np.str_]:
        """(T,): AA, AB or BB, or NA for a locus without reads."""
        return self.pair_calls.genotypes[self._pair_of_row]

    @property
    def posteriors(self) -> Floats:
        """(T, 3): the probabilities of AA, AB and BB."""
        return self.pair_calls.posteriors[self._pair_of_row]

    @cached_property
    def pair_calls(self) -> Calls:
        """The calls for each pair of counts in the histogram."""
        pairs = self.histogram
        return self.fit.caller.call(pairs.ref_count, pairs.depth, threshold=self.threshold)

    @cached_property
    def _pair_of_row(self) -> NDArray[np.int64]:
        if self._rows is None:
            raise AllelicError("this table is too large to keep; read its calls from the output")
        return Histogram.indexed(*np.hstack([np.empty((2, 0), np.int32), *self._rows]))[1]

    def __repr__(self) -> str:
        return f"<Genotyping of {self.source}: {self.snvs:,} SNVs in {self.loci:,} loci>"
