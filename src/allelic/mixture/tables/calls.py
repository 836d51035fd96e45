"""Writes a count table back with its calls beside it."""

from allelic.files.output import StrPath
from allelic.files.table_batches import write_extended
from allelic.files.table_writer import dialect_of, format_rows, open_output
from allelic.mixture import Calls, Histogram, Model
from allelic.mixture.tables.counts import CountTable

STATUS_COLUMN = "mutationStatus"
POSTERIOR_COLUMNS = ("genotype", "pAA", "pAB", "pBB")


def write_calls(
    path: StrPath, counts: CountTable, model: Model, threshold: float, *, posteriors: bool
) -> None:
    dialect = dialect_of(path)
    added = [STATUS_COLUMN, *(POSTERIOR_COLUMNS if posteriors else ())]
    with open_output(path) as file:
        file.write(format_rows([_header(counts.table.header, added)], dialect))
        for batch, ref_count, _, depth in counts:
            pairs, pair_of_row = Histogram.indexed(ref_count, depth)
            calls = model.call(pairs.ref_count, pairs.depth, threshold=threshold)
            write_extended(file, batch, dialect, _cells(calls, posteriors), pair_of_row)


def _header(given: list[str], added: list[str]) -> list[str]:
    """Both lists of names. A given column that has the name of an added one is kept, renamed."""
    taken = {*given, *added}

    def renamed(name: str) -> str:
        return renamed(f"input_{name}") if name in taken else name

    return [renamed(name) if name in added else name for name in given] + added


def _cells(calls: Calls, posteriors: bool) -> list[list[str]]:
    rows = [["SNV" if is_snv else "NotSNV"] for is_snv in calls.is_snv.tolist()]
    if posteriors:
        details = zip(rows, calls.genotypes.tolist(), calls.posteriors.tolist(), strict=True)
        for row, genotype, (aa, ab, bb) in details:
            row += [genotype, f"{aa:.9g}", f"{ab:.9g}", f"{bb:.9g}"]
    return rows
