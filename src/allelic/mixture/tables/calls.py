"""Writes a count table back with its calls beside it."""

from collections.abc import Mapping

import numpy as np

from allelic.files.output import StrPath
from allelic.files.table_batches import Ints, write_extended
from allelic.files.table_writer import dialect_of, format_rows, open_output
from allelic.mixture import Calls, Histogram, Model
from allelic.mixture.tables.counts import CountTable

STATUS_COLUMN = "mutationStatus"
POSTERIOR_COLUMNS = ("genotype", "pAA", "pAB", "pBB")
_STATUSES = ("NotSNV", "SNV")


def write_calls(
    path: StrPath,
    counts: CountTable,
    models: Mapping[str, Model],
    threshold: float,
    *,
    posteriors: bool,
) -> None:
    """Of samples that stand side by side, each after the first has its name in its columns'."""
    dialect, (_, *beside) = dialect_of(path), counts.columns
    names = [STATUS_COLUMN, *(POSTERIOR_COLUMNS if posteriors else ())]
    added = names + [f"{name}_{sample}" for sample in beside for name in names]
    with open_output(path) as file:
        file.write(format_rows([_header(counts.table.header, added)], dialect))
        for batch, samples in counts:
            extras: list[list[str]] = []
            choice = np.zeros(len(batch.lines), np.int64)
            for sample, rows, ref_count, _, depth in samples:
                pairs, pair_of_row = Histogram.indexed(ref_count, depth)
                calls = models[sample].call(pairs.ref_count, pairs.depth, threshold=threshold)
                cells, cells_of_pair = _cells(calls, posteriors)
                own = cells_of_pair[pair_of_row]
                if sample in beside:
                    both, choice = np.unique(choice * len(cells) + own, return_inverse=True)
                    extras = [
                        extras[k // len(cells)] + cells[k % len(cells)] for k in both.tolist()
                    ]
                else:
                    choice[rows] = own + len(extras)
                    extras += cells
            write_extended(file, batch, dialect, extras, choice)


def _header(given: list[str], added: list[str]) -> list[str]:
    """Both lists of names. A given column that has the name of an added one is kept, renamed."""
    taken = {*given, *added}

    def renamed(name: str) -> str:
        return renamed(f"input_{name}") if name in taken else name

    return [renamed(name) if name in added else name for name in given] + added


def _cells(calls: Calls, posteriors: bool) -> tuple[list[list[str]], Ints]:
    """The cells that can follow a row, and which of them each call takes."""
    if not posteriors:
        return [[status] for status in _STATUSES], calls.is_snv.astype(np.int64)
    rows = [
        [_STATUSES[is_snv], genotype, f"{aa:.9g}", f"{ab:.9g}", f"{bb:.9g}"]
        for is_snv, genotype, (aa, ab, bb) in zip(*(part.tolist() for part in calls), strict=True)
    ]
    return rows, np.arange(len(rows))
