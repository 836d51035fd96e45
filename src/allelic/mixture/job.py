"""``allelic.genotype``: from an allele-count table to SNV calls."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath, check_outputs
from allelic.files.table_writer import dialect_of
from allelic.files.tables import Frame
from allelic.files.vcf import is_vcf
from allelic.mixture import FitOptions, Genotyping, Model, Priors
from allelic.mixture.model_file import Saved, described, load_model, parameters
from allelic.mixture.model_file import save_model as save
from allelic.mixture.samples import fit_samples
from allelic.mixture.settings import DEFAULTS, PLOT_DEPTH, THRESHOLD, PerClass, in_order
from allelic.mixture.tables.calls import write_calls
from allelic.mixture.tables.counts import CountTable, counts_in_memory, open_counts

MAX_PLOT_DEPTH = 1_000_000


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
    given = _given(model)
    named = {"ref": ref_column, "alt": alt_column, "depth": depth_column}

    with _open(counts, depth, {role: name for role, name in named.items() if name}) as table:
        result = fit_samples(table, given or settings, threshold, keep_all=output is None)
        callers = {name: one.fit.caller for name, one in (result.samples or {"": result}).items()}
        if output is not None and is_vcf(output):
            from allelic.mixture.tables.vcf import write_vcf

            write_vcf(output, table, callers, threshold, _vcf_names(result, sample, counts))
        elif output is not None:
            write_calls(output, table, callers, threshold, posteriors=posteriors)

    if save_model is not None:
        save(save_model, _with_samples(result, lambda one: described(one.fit.caller)))
    if json is not None:
        save(json, _with_samples(result, lambda one: _details(one, None if given else settings)))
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


def _given(model: StrPath | Model | None) -> Saved | None:
    if isinstance(model, Model):
        return Saved(model, {})
    return None if model is None else load_model(model)


def _vcf_names(result: Genotyping, sample: str | None, counts: Any) -> dict[str, str]:
    """The samples that a VCF holds, and the name that each has there."""
    names = list(result.samples) or [""]
    if not sample:
        is_file = isinstance(counts, str | os.PathLike) and counts != "-"
        stem = Path(os.fspath(counts).removesuffix(".gz")).stem if is_file else "sample"
        return {name: name or stem for name in names}
    if result.stacked and sample not in names:
        raise UsageError(f"`sample` must be one of the table's: {', '.join(names)[:200]}")
    return {sample if sample in names else names[0]: sample}


def _with_samples(
    result: Genotyping, describe: Callable[[Genotyping], dict[str, object]]
) -> dict[str, object]:
    if len(result.samples) < 2:
        return describe(result)
    return describe(result) | {"samples": {k: describe(one) for k, one in result.samples.items()}}


def _details(result: Genotyping, settings: FitOptions | None) -> dict[str, object]:
    return {
        **described(result.fit.model),
        "doubts": result.doubts,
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
