"""``allelic.genotype``: from an allele-count table to SNV calls."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath, check_outputs
from allelic.files.table_writer import dialect_of
from allelic.files.tables import Frame
from allelic.files.vcf import is_vcf
from allelic.mixture import Fit, FitOptions, Genotyping, Histogram, Model, Priors, fit
from allelic.mixture.model_file import load_model, parameters
from allelic.mixture.model_file import save_model as save
from allelic.mixture.settings import DEFAULTS, PLOT_DEPTH, THRESHOLD, PerClass, in_order
from allelic.mixture.tables.calls import write_calls
from allelic.mixture.tables.counts import CountTable, counts_in_memory, open_counts

MAX_PLOT_DEPTH = 1_000_000
MAX_KEPT_ROWS = 20_000_000  # past this, the calls of a table that is written out are not kept


def genotype(
    counts: StrPath | Frame | Mapping[str, ArrayLike] | ArrayLike,
    depth: ArrayLike | None = None,
    *,
    output: StrPath | None = None,
    posteriors: bool = False,
    threshold: float = THRESHOLD,
    family: str = DEFAULTS.family,
    pi: PerClass = DEFAULTS.pi,
    mu: PerClass = DEFAULTS.mu,
    alpha: PerClass = DEFAULTS.priors.alpha,
    beta: PerClass = DEFAULTS.priors.beta,
    delta: PerClass = DEFAULTS.priors.delta,
    epsilon: float = DEFAULTS.epsilon,
    max_iterations: int = DEFAULTS.max_iterations,
    model: StrPath | Model | None = None,
    save_model: StrPath | None = None,
    json: StrPath | None = None,
    report: StrPath | None = None,
    plots: StrPath | None = None,
    plot_depth: int = PLOT_DEPTH,
    sample: str | None = None,
    ref_column: str | None = None,
    alt_column: str | None = None,
    depth_column: str | None = None,
) -> Genotyping:
    """Fit a mixture of three genotypes to allele counts, and call each locus.

    ``counts`` is a path (``-`` for standard input), a pandas or Polars data frame, a mapping of
    column names to arrays, or an array of reference counts with their ``depth``. The other
    arguments are the options of ``allelic genotype``. Nothing is written unless a path is given.
    """
    priors = Priors(*map(in_order, (alpha, beta, delta)))
    settings = FitOptions(family, in_order(pi), in_order(mu), priors, epsilon, max_iterations)
    if not 0 < threshold <= 1:
        raise UsageError("`threshold` is a probability above 0, such as 0.9")
    if not 0 < plot_depth <= MAX_PLOT_DEPTH:
        raise UsageError(f"`plot_depth` must lie from 1 to {MAX_PLOT_DEPTH:,}")
    if model is not None and settings != DEFAULTS:
        raise UsageError("a saved `model` is applied as it is; leave out the options of the fit")
    inputs = [path for path in (counts, model) if isinstance(path, str | os.PathLike)]
    _check_outputs(output, [json, save_model, report], plots, inputs)
    given = model if model is None or isinstance(model, Model) else load_model(model)
    named = {"ref": ref_column, "alt": alt_column, "depth": depth_column}

    with _open(counts, depth, {role: name for role, name in named.items() if name}) as table:
        histogram, rows = _read(table, keep_all=output is None)
        fitted = Fit(given, given.for_other_data()) if given else fit(histogram, settings)
        columns = tuple(table.table.header[column] for column in table.columns.values())
        result = Genotyping(table.table.name, columns, fitted, histogram, threshold, rows)
        if output is not None and is_vcf(output):
            from allelic.mixture.tables.vcf import write_vcf

            write_vcf(output, table, fitted.caller, threshold, sample or _sample_name(counts))
        elif output is not None:
            write_calls(output, table, fitted.caller, threshold, posteriors=posteriors)

    if save_model is not None:
        save(save_model, fitted.caller)
    if json is not None:
        save(json, fitted.model, _details(result, None if given else settings))
    if report is not None or plots is not None:
        from allelic.mixture.report.page import genotype_page

        genotype_page(result, None if given else settings, plot_depth).write(
            report=report, plots=plots
        )
    return result


def _check_outputs(
    output: StrPath | None,
    others: list[StrPath | None],
    plots: StrPath | None,
    inputs: Iterable[StrPath],
) -> None:
    if "-" in others:
        raise UsageError("only the calls can go to standard output; name a file for the rest")
    if output is not None:
        dialect_of(output)
    if plots is not None:
        nearest = next(filter(Path.exists, [Path(plots), *Path(plots).parents]))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise AllelicError(f"cannot write plots to {plots}: {nearest} is not a writable folder")
    check_outputs([output, *others], inputs)


def _open(
    counts: Any, depth: ArrayLike | None, named: Mapping[str, str]
) -> AbstractContextManager[CountTable]:
    is_path = isinstance(counts, str | os.PathLike)
    is_frame = isinstance(counts, Mapping) or hasattr(counts, "columns")
    if (is_path or is_frame) == (depth is not None):
        raise UsageError("give a path, a data frame, or reference counts and their `depth`")
    if is_path:
        return open_counts(counts, named)
    if depth is not None:
        depths = np.full(np.shape(counts), depth) if np.ndim(depth) == 0 else depth
        counts = {"refCount": np.atleast_1d(counts), "depth": np.atleast_1d(depths)}
    return nullcontext(counts_in_memory(counts, named))


def _read(table: CountTable, *, keep_all: bool) -> tuple[Histogram, list[NDArray[np.int32]] | None]:
    """The table's histogram, and its rows' counts unless they are too many."""
    kept: list[NDArray[np.int32]] | None = []

    def parts() -> Iterator[Histogram]:
        nonlocal kept
        rows = 0
        for _, ref_count, _, depth in table:
            rows += len(depth)
            if kept is not None and (keep_all or rows <= MAX_KEPT_ROWS):
                kept.append(np.array([ref_count, depth], np.int32))
            else:
                kept = None
            yield Histogram.of(ref_count, depth)

    return Histogram.total(parts()), kept


def _sample_name(counts: Any) -> str:
    if not isinstance(counts, str | os.PathLike) or counts == "-":
        return "sample"
    return Path(os.fspath(counts).removesuffix(".gz")).stem


def _details(result: Genotyping, settings: FitOptions | None) -> dict[str, object]:
    return {
        "log_posterior": result.log_posterior,
        "iterations": result.iterations,
        "converged": result.fit.converged,
        "binomial_unsound": result.fit.reason or None,
        "fewest_non_ref": result.fit.fewest_non_ref,
        "loci": result.loci,
        "snvs": result.snvs,
        "genotypes": result.genotype_counts,
        "threshold": result.threshold,
        "settings": asdict(settings) if settings else None,
        "trace": [
            {**parameters(round.model), "log_posterior": round.log_posterior}
            for round in result.fit.rounds
        ],
    }
