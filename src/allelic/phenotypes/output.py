"""Writes a study as a table with a row per population, or as JSON with an object for each."""

import json
import math
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from allelic.files.output import StrPath
from allelic.files.table_writer import dialect_of, format_rows, open_output
from allelic.phenotypes.results import Estimate
from allelic.phenotypes.study import Study, p_value_method

_MANY_ROWS = 10_000  # from here on, Polars repays the time that it takes to load

Cells = NDArray[Any]


def result_columns(study: Study) -> dict[str, Cells]:
    """The table's columns, with the rejected rows in their places. NaN and "" are empty cells."""
    survey, rejected = study.survey, study.survey.rejected
    fitted = np.ones(len(study) + len(rejected), bool)
    fitted[[row.position for row in rejected]] = False

    def placed(values: Cells | list[str], others: object) -> Cells:
        column = np.empty(len(fitted), object if isinstance(values, list) else float)
        column[fitted], column[~fitted] = values, others
        return column

    results = {
        name: placed(values, "" if isinstance(values, list) else np.nan)
        for name, values in _results(study)
    }
    notes = [" ".join(study.notes.get(column, ())) for column in range(len(study))]
    results["note"] = placed(notes, [row.problem for row in rejected])
    labels = {
        f"{name} (input)" if name in results else name: placed(
            cells, [r.labels[name] for r in rejected]
        )
        for name, cells in survey.labels.items()
    }
    return labels | results


def _results(study: Study) -> Iterator[tuple[str, Cells | list[str]]]:
    analysis, survey, tests = study.analysis, study.survey, study.analysis.hardy_weinberg
    yield "n", np.where(survey.sized, survey.counts.sum(axis=0).round(6), np.nan)
    by_allele = {"freq": analysis.p, "se": analysis.standard_errors}
    if analysis.allele_intervals is not None:
        by_allele["low"], by_allele["high"] = analysis.allele_intervals
    for prefix, rows in by_allele.items():
        yield from zip((f"{prefix}_{name}" for name in survey.model.alleles), rows, strict=True)
    yield "log_likelihood", analysis.log_likelihood
    tested = tests.df > 0
    for name, values in (("g", tests.statistic), ("df", tests.df), ("p", tests.p_value)):
        yield f"hwe_{name}", np.where(tested, values, np.nan)
    kinds = zip(tested.tolist(), tests.replicates.tolist(), tests.small.tolist(), strict=True)
    yield "hwe_method", [p_value_method(n, small) if done else "" for done, n, small in kinds]
    if analysis.inbreeding:
        yield from zip(("inbreeding", "inbreeding_se"), analysis.inbreeding, strict=True)


def write_frequencies(study: Study, path: StrPath) -> None:
    columns, dialect = result_columns(study), dialect_of(path)
    with open_output(path) as file:
        file.write(format_rows([list(columns)], dialect))
        if len(study) < _MANY_ROWS:
            file.write(format_rows(zip(*map(_cells, columns.values()), strict=True), dialect))
            return
        import polars as pl

        text = pl.col(pl.String)
        defused = pl.when(text.str.contains(f"(?s){dialect.formula}")).then("'" + text)
        frame = to_frame(study, columns).with_columns(defused.otherwise(text).name.keep())
        file.write(frame.write_csv(separator=dialect.separator, include_header=False).encode())


def _is_whole(column: Cells) -> bool:
    return bool((np.nan_to_num(column) % 1 == 0).all())


def _cells(column: Cells) -> list[object]:
    if column.dtype == object:
        return list(column)
    kind = int if _is_whole(column) else float
    return [None if math.isnan(value) else kind(value) for value in column.tolist()]


def to_frame(study: Study, columns: dict[str, Cells] | None = None) -> Any:
    """The table as a Polars frame."""
    import polars as pl

    def series(name: str, cells: Cells) -> pl.Series:
        if cells.dtype == object:
            return pl.Series(name, cells.tolist(), pl.String).replace("", None)
        numbers = pl.Series(name, cells, nan_to_null=True)
        return numbers.cast(pl.Int64) if name in ("n", "hwe_df") and _is_whole(cells) else numbers

    return pl.DataFrame([series(*column) for column in (columns or result_columns(study)).items()])


def write_json(study: Study, path: StrPath) -> None:
    """A list of objects with the fields of ``Estimate``, then the test of homogeneity."""
    shared = {"homogeneity": _plain(study.homogeneity)}
    with open_output(path) as file:
        for position, record in enumerate(_records(study)):
            record["notes"] += study.survey.remarks
            text = json.dumps(record | shared, indent=1 if study.analysis.full else None)
            file.write(f"{',' if position else '['}\n{text}".encode())
        file.write(b"\n]\n")


def _records(study: Study) -> Iterator[dict[str, Any]]:
    rejected, estimates = {row.position: row for row in study.survey.rejected}, iter(study)
    nothing = dict.fromkeys(study.survey.model.alleles)
    for position in range(len(study) + len(rejected)):
        if row := rejected.get(position):
            yield dict.fromkeys(each.name for each in fields(Estimate)) | {
                "population": row.name,
                "labels": row.labels,
                "frequencies": nothing,
                "standard_errors": nothing,
                "notes": [row.problem],
            }
        else:
            yield _plain(next(estimates))


def _plain(value: Any) -> Any:
    """Results as dictionaries and lists. JSON has no infinity, so that becomes null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return _plain(vars(value)) if value is not None and is_dataclass(value) else value
