"""Writes a study as a table with a row per population, or as JSON with an object for each."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from allelic.files.output import StrPath
from allelic.files.table_writer import (
    dialect_of,
    format_frame,
    format_rows,
    open_output,
    write_table,
)
from allelic.phenotypes.results import Comparison, Estimate
from allelic.phenotypes.study import Study, p_value_method

if TYPE_CHECKING:
    import polars as pl


def to_frame(study: Study) -> "pl.DataFrame":
    """The output table as a Polars frame. A rejected row keeps its place, with its problem."""
    import polars as pl

    survey, rejected = study.survey, study.survey.rejected
    notes = [" ".join(study.notes.get(column, ())) for column in range(len(study))]
    results = dict(_results(study), note=notes)
    names = {name: f"{name} (input)" if name in results else name for name in survey.labels}
    labels = {names[name]: cells for name, cells in survey.labels.items()}
    frame = pl.DataFrame(labels | results, nan_to_null=True)
    if rejected:
        rows = [{names[k]: v for k, v in r.labels.items()} | {"note": r.problem} for r in rejected]
        late = [row.position for row in rejected]
        places = np.append(np.delete(np.arange(len(study) + len(late)), late), late)
        frame = pl.concat([frame, pl.DataFrame(rows)], how="diagonal")[np.argsort(places)]
    whole = [name for name in ("n", "hwe_df") if (frame[name] % 1 == 0).all()]
    return frame.with_columns(pl.col(pl.String).replace("", None), pl.col(whole).cast(pl.Int64))


def _results(study: Study) -> Iterator[tuple[str, NDArray[Any] | list[str]]]:
    analysis, survey, tests = study.analysis, study.survey, study.analysis.hardy_weinberg
    yield "n", np.where(survey.sized, survey.people.round(6), np.nan)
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
    frame, dialect = to_frame(study), dialect_of(path)
    with open_output(path) as file:
        file.write(format_rows([frame.columns], dialect) + format_frame(frame, dialect))


def write_pairs(study: Study, path: StrPath) -> None:
    header = [each.name for each in fields(Comparison)]
    write_table(path, header, (list(vars(pair).values()) for pair in study.pairs))


def write_json(study: Study, path: StrPath) -> None:
    """A list of objects with the fields of ``Estimate``, then the tests between populations."""
    import orjson

    style = orjson.OPT_APPEND_NEWLINE | orjson.OPT_INDENT_2 * study.analysis.full
    homogeneity, remarks = study.homogeneity, study.survey.remarks
    pairs = defaultdict(list)
    for pair in study.pairs if study.shows_pairs else ():
        for name in {pair.first, pair.second}:
            pairs[name].append(pair)
    records = (
        record
        | {
            "notes": record["notes"] + remarks,
            "homogeneity": homogeneity,
            "pairs": pairs[record["population"]],
        }
        for record in _records(study)
    )
    with open_output(path) as file:
        file.write(orjson.dumps(list(records), option=style))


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
            yield vars(next(estimates))
