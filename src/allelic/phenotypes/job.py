"""Allele frequencies from phenotypes."""

import os
from collections.abc import Iterable, Sequence

from allelic.errors import UsageError
from allelic.files.output import StrPath, check_outputs
from allelic.files.table_writer import dialect_of
from allelic.phenotypes.analysis import analyse
from allelic.phenotypes.output import write_frequencies, write_json, write_pairs
from allelic.phenotypes.request import Reading, Request
from allelic.phenotypes.study import Study
from allelic.phenotypes.system import System
from allelic.phenotypes.system_file import load_system
from allelic.phenotypes.tables.reader import Counts, Populations, read_survey


def study_phenotypes(
    system: StrPath | System,
    data: Counts | Iterable[str] | Populations | None,
    reading: Reading,
    request: Request,
    *,
    output: StrPath | None,
    json: StrPath | None,
    report: StrPath | None,
    pairs: StrPath | None,
) -> Study:
    """Read, fit and write. One population gives a study of one."""
    table = data if isinstance(data, str | os.PathLike) else None
    check_paths(
        [output, pairs], json, report, [table, None if isinstance(system, System) else system]
    )

    study = Study(analyse(read_survey(load_system(system), data, reading), request))
    if pairs is not None:
        write_pairs(study, pairs)
    if output is not None:
        write_frequencies(study, output)
    if json is not None:
        write_json(study, json)
    if report is not None:
        from allelic.phenotypes.report.page import write_report

        write_report(study, report, source=table or "")
    return study


def check_paths(
    tables: Sequence[StrPath | None],
    json: StrPath | None,
    report: StrPath | None,
    inputs: Iterable[StrPath | None],
) -> None:
    if report == "-" or [*tables, json].count("-") > 1:
        raise UsageError("standard output can take one table, or the JSON")
    for table in filter(None, tables):
        dialect_of(table)
    check_outputs([*tables, json, report], inputs)
