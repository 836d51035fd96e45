"""Allele frequencies from phenotypes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard, cast

from allelic.errors import UsageError
from allelic.files.output import StrPath, check_outputs
from allelic.files.table_writer import dialect_of
from allelic.phenotypes.analysis import Settings, analyse, inside
from allelic.phenotypes.fit_tests import Bootstrap
from allelic.phenotypes.methods import METHODS
from allelic.phenotypes.output import write_frequencies, write_json
from allelic.phenotypes.points import named_point
from allelic.phenotypes.study import Study
from allelic.phenotypes.system import System
from allelic.phenotypes.system_file import load_system
from allelic.phenotypes.tables.grid import Grid, survey_of
from allelic.phenotypes.tables.reader import Counts, Frame, Populations, counts_grid, table_grid
from allelic.phenotypes.tables.units import MAX_PEOPLE, UNITS

if TYPE_CHECKING:
    pass

MAX_REPLICATES = 100_000


def study_phenotypes(
    system: StrPath | System,
    data: Counts | Iterable[str] | Populations | None,
    *,
    method: str = "auto",
    start: Mapping[str, float] | None = None,
    trace: bool = False,
    at: Mapping[str, float] | None = None,
    level: float = 0.95,
    bootstrap: int = 999,
    seed: int = 1,
    full: bool | None = None,
    sample_size: float | None = None,
    units: str | None = None,
    by: str | None = None,
    columns: Sequence[str] = (),
    output: StrPath | None = None,
    json: StrPath | None = None,
    report: StrPath | None = None,
    **others: object,
) -> Study:
    """Read, fit and write. One population gives a study of one."""
    refuse_options(others, "phenotypes")
    _check_numbers(level, bootstrap, seed, sample_size)
    if units not in (None, *UNITS):
        raise UsageError(f"--units must be {' or '.join(UNITS)}")
    methods = _methods(method, wanted=trace or start is not None)
    table = data if isinstance(data, str | os.PathLike) else None
    _check_paths(output, json, report, [table, None if isinstance(system, System) else system])

    grid = _read(system if isinstance(system, System) else load_system(system), data, by, columns)
    survey = survey_of(grid, units=units, sample_size=sample_size)
    model = survey.model
    first = inside(named_point(model, start or {}), model.centre)
    point = None if at is None else named_point(model, at)
    settings = Settings(methods, first, point, trace, level, Bootstrap(bootstrap, seed), full)
    study = Study(analyse(survey, settings))

    if output is not None:
        write_frequencies(study, output)
    if json is not None:
        write_json(study, json)
    if report is not None:
        from allelic.phenotypes.report.page import write_report

        write_report(study, report, source=Path(table).name if table else "")
    return study


def has_populations(data: object) -> TypeGuard[Populations]:
    if isinstance(data, Mapping):
        return any(isinstance(value, Mapping) for value in data.values())
    return isinstance(data, str | os.PathLike | Frame)


def _read(system: System, data: object, by: str | None, columns: Sequence[str]) -> Grid:
    if isinstance(data, Mapping) or not has_populations(data):
        refuse_options(
            [name for name, given in (("by", by), ("column", columns)) if given], "counts"
        )
    if has_populations(data):
        return table_grid(
            system, data, by=by, columns=[columns] if isinstance(columns, str) else columns
        )
    return counts_grid(system, cast(Counts, {} if data is None else data))


def _methods(method: str, *, wanted: bool) -> tuple[str, ...]:
    name = method.lower().replace("_", "-")
    if name not in ("auto", "all", *METHODS):
        raise UsageError(f"--method must be auto, {', '.join(METHODS)} or all")
    if name in METHODS:
        return (name,)
    return METHODS if name == "all" or wanted else ()


def _check_numbers(level: float, bootstrap: int, seed: int, sample_size: float | None) -> None:
    if not 0.01 <= level <= 0.999999:
        raise UsageError("--level must be from 0.01 to 0.999999, such as 0.95")
    if not 0 <= bootstrap <= MAX_REPLICATES:
        raise UsageError(f"--bootstrap must be from 0 to {MAX_REPLICATES:,}")
    if seed < 0:
        raise UsageError("--seed must not be negative")
    if sample_size is not None and not 1 <= sample_size <= MAX_PEOPLE:
        raise UsageError(f"--sample-size must be from 1 to {MAX_PEOPLE:,}")


def _check_paths(
    output: StrPath | None,
    json: StrPath | None,
    report: StrPath | None,
    inputs: list[StrPath | None],
) -> None:
    if report == "-" or output == json == "-":
        raise UsageError("standard output can take either the table or the JSON")
    if output is not None:
        dialect_of(output)
    check_outputs([output, json, report], inputs)


def refuse_options(options: Iterable[str], kind: str) -> None:
    for name in sorted(options):
        raise UsageError(f"--{name.replace('_', '-')} does not apply to {kind}")
