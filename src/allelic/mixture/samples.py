"""Reads a count table once, and fits each of its samples."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from allelic.mixture.choice import fit
from allelic.mixture.histogram import Histogram, Total
from allelic.mixture.model import Fit
from allelic.mixture.model_file import Saved
from allelic.mixture.result import Genotyping, KeptRows
from allelic.mixture.settings import FitOptions
from allelic.mixture.tables.counts import CountTable

MAX_KEPT_ROWS = 20_000_000  # past this, the calls of a table that is written out are not kept
FEWEST_LOCI = 30  # a stacked sample with fewer is called with the fit of all the rows


def fit_samples(
    table: CountTable, how: FitOptions | Saved, threshold: float, *, keep_all: bool
) -> Genotyping:
    """``how`` gives the options of each fit, or the models to apply instead."""
    histograms, kept = _read(table, keep_all=keep_all)

    def result(name: str, counts: Histogram, shared: Fit | None = None) -> Genotyping:
        if isinstance(how, Saved):
            model = how.samples.get(name, how.model)
            fitted = Fit(model, model.for_other_data())
        else:
            fitted = shared if shared and counts.size < FEWEST_LOCI else fit(counts, how)
        rows = None if kept is None else kept[name]
        return Genotyping(table.table.name, table.titles(name), fitted, counts, threshold, rows)

    if table.labels is None or len(histograms) == 1:
        samples = {name: result(name, counts) for name, counts in histograms.items()}
        named = {name: sample for name, sample in samples.items() if name}
        return replace(next(iter(samples.values())), samples=named)
    whole = result("", Histogram.merged(list(histograms.values())))
    samples = {name: result(name, counts, whole.fit) for name, counts in histograms.items()}
    return replace(whole, samples=samples, stacked=True)


def _read(
    table: CountTable, *, keep_all: bool
) -> tuple[dict[str, Histogram], dict[str, KeptRows] | None]:
    """Each sample's histogram, and its rows' counts unless they are too many."""
    totals: dict[str, Total] = defaultdict(Total)
    kept: dict[str, KeptRows] | None = defaultdict(list)
    done = 0
    for batch, samples in table:
        if not keep_all and done + len(batch.lines) > MAX_KEPT_ROWS:
            kept = None
        for name, rows, ref_count, _, depth in samples:
            totals[name].add(Histogram.of(ref_count, depth))
            if kept is not None:
                numbers = [] if isinstance(rows, slice) else [done + rows]
                kept[name].append(np.array([ref_count, depth, *numbers], np.int32))
        done += len(batch.lines)
    return {name: totals[name].histogram() for name in list(totals) or table.columns}, kept
