"""Allele frequencies from phenotypes. A variant file is handed on to ``site_freq``."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeGuard, Unpack, cast, overload

from allelic.errors import UsageError
from allelic.formats.frequency_output import write_frequencies, write_json
from allelic.formats.output import StrPath, check_outputs
from allelic.formats.phenotype_grid import Grid, survey_of
from allelic.formats.phenotype_tables import Counts, Frame, Populations, counts_grid, table_grid
from allelic.formats.phenotype_units import MAX_PEOPLE, UNITS
from allelic.formats.system_file import load_system, system_path
from allelic.formats.table_writer import dialect_of
from allelic.population.analysis import Settings, analyse, inside
from allelic.population.fit_tests import Bootstrap
from allelic.population.methods import METHODS
from allelic.population.points import named_point
from allelic.population.results import Estimate
from allelic.population.study import Study
from allelic.population.system import System

if TYPE_CHECKING:
    import polars as pl

MAX_REPLICATES = 100_000
_VARIANT_STARTS = (b"##fileformat=VCF", b"BCF", b"\x1f\x8b")


class SkippedRowsWarning(UserWarning):
    """Some of a table's rows could not be used. ``Study.problems`` names them all."""


class Options(TypedDict, total=False):
    """The options of ``freq`` for phenotypes. ``study_phenotypes`` has their defaults."""

    method: str
    start: Mapping[str, float] | None
    trace: bool
    at: Mapping[str, float] | None
    level: float
    bootstrap: int
    seed: int
    full: bool | None
    sample_size: float | None
    units: str | None
    by: str | None
    columns: Sequence[str]
    output: StrPath | None
    json: StrPath | None
    report: StrPath | None


@overload
def freq(
    source: StrPath,
    /,
    *,
    groups: StrPath | Mapping[str, str] | None = None,
    output: StrPath | None = None,
    threads: int | None = None,
) -> "pl.DataFrame | None": ...
@overload
def freq(
    source: StrPath | System, data: Counts | list[str], /, **options: Unpack[Options]
) -> Estimate: ...
@overload
def freq(source: StrPath | System, data: Populations, /, **options: Unpack[Options]) -> Study: ...
def freq(source: Any, data: Any = None, /, **options: Any) -> Any:
    """Estimate allele frequencies.

    ``freq("abo", {"A": 186, "B": 38, "AB": 13, "O": 284})`` gives one ``Estimate``, as does a list
    of people's phenotypes. A table, a data frame or a mapping of populations to their counts gives
    a ``Study`` of them. The system is a built-in name or a TOML file, and the options are those of
    the command. ``freq("cohort.vcf.gz", groups=...)`` gives a Polars frame of sites.
    """
    if is_variant_file(source):
        if data is not None:
            raise UsageError(f"give one variant file; for populations, add --groups {data}")
        _refuse(options.keys() - {"groups", "output", "threads"}, "a variant file")
        from allelic.jobs.site_freq import site_freq

        return site_freq(source, **options)
    study = study_phenotypes(source, data, **options)
    if study.problems:
        message = f"rows left out: {len(study.problems):,}; the first is {study.problems[0]}"
        warnings.warn(message, SkippedRowsWarning, stacklevel=2)
    return study if _has_populations(data) else study[0]


def is_variant_file(source: StrPath | System) -> bool:
    if isinstance(source, System):
        return False
    name = os.fspath(source).lower()
    if name == "-" or re.search(r"\.(g?vcf|bcf)(\.b?gz)?$", name):
        return True
    if name.endswith(".toml"):
        return False
    path = system_path(source)
    if not path.is_file():  # a pipe cannot be looked into and then read again
        return not path.is_dir()
    with path.open("rb") as file:
        return file.read(16).startswith(_VARIANT_STARTS)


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
    _refuse(others, "phenotypes")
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
        from allelic.report.freq import write_report

        write_report(study, report, source=Path(table).name if table else "")
    return study


def _has_populations(data: object) -> TypeGuard[Populations]:
    if isinstance(data, Mapping):
        return any(isinstance(value, Mapping) for value in data.values())
    return isinstance(data, str | os.PathLike | Frame)


def _read(system: System, data: object, by: str | None, columns: Sequence[str]) -> Grid:
    if isinstance(data, Mapping) or not _has_populations(data):
        _refuse([name for name, given in (("by", by), ("column", columns)) if given], "counts")
    if _has_populations(data):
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


def _refuse(options: Iterable[str], kind: str) -> None:
    for name in sorted(options):
        raise UsageError(f"--{name.replace('_', '-')} does not apply to {kind}")
