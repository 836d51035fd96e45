"""Allele frequencies from phenotypes."""

import os
from collections.abc import Iterable
from pathlib import Path

from allelic.errors import UsageError
from allelic.files.output import StrPath, check_outputs
from allelic.files.table_writer import dialect_of
from allelic.phenotypes.analysis import analyse
from allelic.phenotypes.output import write_frequencies, write_json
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
    output: StrPath | None,
    json: StrPath | None,
    report: StrPath | None,
) -> Study:
    """Read, fit and write. One population gives a study of one."""
    if report == "-" or output == json == "-":
        raise UsageError("standard output can take either the table or the JSON")
    if output is not None:
        dialect_of(output)
    table = data if isinstance(data, str | os.PathLike) else None
    check_outputs([output, json, report], [table, None if isinstance(system, System) else system])

    study = Study(analyse(read_survey(load_system(system), data, reading), request))
    if output is not None:
        write_frequencies(study, output)
    if json is not None:
        write_json(study, json)
    if report is not None:
        from allelic.phenotypes.report.page import write_report

        write_report(study, report, source=Path(table).name if table else "")
    return study
