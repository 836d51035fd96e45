"""The outcome of genotyping one table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from allelic.errors import AllelicError
from allelic.mixture.doubts import doubts
from allelic.mixture.histogram import Histogram
from allelic.mixture.model import Calls, Fit
from allelic.mixture.settings import GENOTYPES
from allelic.mixture.steps import Floats

KeptRows = list[NDArray[np.int32]]  # of each batch: reference counts, depths and any row numbers


@dataclass(frozen=True, repr=False)
class Genotyping:
    """A fit and its calls. Arrays of shape (T, ...) follow the table's rows.

    A table of several samples has a result for each in ``samples``. Where they stand side by side,
    the rest describes the first. Where they are ``stacked``, ``fit`` is that of all rows together,
    but each row's call is its own sample's.
    """

    source: str
    columns: tuple[str, ...]  # those that the counts came from
    fit: Fit
    histogram: Histogram
    threshold: float
    _rows: KeptRows | None = field(default=None, compare=False)
    samples: Mapping[str, "Genotyping"] = field(default_factory=dict)
    stacked: bool = False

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

    @cached_property
    def doubts(self) -> list[str]:
        """Why the calls are not to be trusted, if they are not."""
        if self.stacked:
            return [f"{name}: {said}" for name, one in self.samples.items() for said in one.doubts]
        return list(doubts(self.fit, self.histogram, self.threshold))

    @property
    def loci(self) -> int:
        return self.histogram.size

    @property
    def snvs(self) -> int:
        return self._count(lambda calls: calls.is_snv)

    @property
    def genotype_counts(self) -> dict[str, int]:
        """How many loci have each class as their likeliest."""
        return {name: self._count_likeliest(name) for name in GENOTYPES}

    @property
    def is_snv(self) -> NDArray[np.bool_]:
        """(T,): whether each locus is called."""
        return self._by_row(lambda calls: calls.is_snv)

    @property
    def genotypes(self) -> NDArray[np.str_]:
        """(T,): AA, AB or BB, or NA for a locus without reads."""
        return self._by_row(lambda calls: calls.genotypes)

    @property
    def posteriors(self) -> Floats:
        """(T, 3): the probabilities of AA, AB and BB."""
        return self._by_row(lambda calls: calls.posteriors)

    @cached_property
    def pair_calls(self) -> Calls:
        """The calls for each pair of counts in the histogram."""
        pairs = self.histogram
        return self.fit.caller.call(pairs.ref_count, pairs.depth, threshold=self.threshold)

    def _count(self, chosen: Callable[[Calls], NDArray[np.bool_]]) -> int:
        parts = self.samples.values() if self.stacked else [self]
        return sum(int(part.histogram.loci[chosen(part.pair_calls)].sum()) for part in parts)

    def _count_likeliest(self, genotype: str) -> int:
        return self._count(lambda calls: calls.genotypes == genotype)

    def _by_row(self, values: Callable[[Calls], NDArray[Any]]) -> NDArray[Any]:
        if not self.stacked:
            return values(self.pair_calls)[self._pair_of_row]
        parts = self.samples.values()
        order = np.concatenate([part._kept()[2] for part in parts]).argsort()
        return np.concatenate([part._by_row(values) for part in parts])[order]

    @cached_property
    def _pair_of_row(self) -> NDArray[np.int64]:
        return Histogram.indexed(*self._kept()[:2])[1]

    def _kept(self) -> NDArray[np.int32]:
        if self._rows is None:
            raise AllelicError("this table is too large to keep; read its calls from the output")
        return np.hstack(self._rows or [np.empty((2, 0), np.int32)])

    def __repr__(self) -> str:
        return f"<Genotyping of {self.source}: {self.snvs:,} SNVs in {self.loci:,} loci>"
