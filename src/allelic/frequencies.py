"""``allelic.freq``, which hands phenotypes to one job and a variant file to another."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from allelic.errors import UsageError
from allelic.files.output import StrPath
from allelic.phenotypes.job import study_phenotypes
from allelic.phenotypes.request import Frequencies, Reading, Request, listed
from allelic.phenotypes.results import Estimate
from allelic.phenotypes.study import Study
from allelic.phenotypes.system import System
from allelic.phenotypes.system_file import system_path
from allelic.phenotypes.tables.reader import Counts, Populations, has_populations

if TYPE_CHECKING:
    import polars as pl

_VARIANT_STARTS = (b"##fileformat=VCF", b"BCF", b"\x1f\x8b")
_FOR_VARIANTS = {"groups", "threads"}


class SkippedRowsWarning(UserWarning):
    """Some of a table's rows could not be used. ``Study.problems`` names them all."""


def freq(
    source: StrPath | System,
    data: Counts | Iterable[str] | Populations | None = None,
    /,
    *,
    output: StrPath | None = None,
    json: StrPath | None = None,
    report: StrPath | None = None,
    pairs: StrPath | None = None,
    level: float = 0.95,
    bootstrap: int = 999,
    seed: int = 1,
    full: bool | None = None,
    sample_size: float | None = None,
    units: str | None = None,
    by: str | None = None,
    columns: str | Sequence[str] = (),
    count_columns: str | Sequence[str] = (),
    per_person: bool = False,
    sheets: str | Sequence[str] = (),
    treat: Mapping[str, str | None] | None = None,
    ignore: str | Sequence[str] = (),
    skip_bad_rows: bool = False,
    method: str = "auto",
    start: Frequencies | None = None,
    tolerance: float | None = None,
    trace: bool = False,
    at: Frequencies | None = None,
    groups: StrPath | Mapping[str, str] | None = None,
    threads: int | None = None,
) -> "Estimate | Study | pl.DataFrame | None":
    """Estimate allele frequencies.

    ``freq("abo", {"A": 186, "B": 38, "AB": 13, "O": 284})`` gives one ``Estimate``, as does a list
    of people's phenotypes. A table, a data frame or a mapping of populations to their counts gives
    a ``Study`` of them. The system is a built-in name or a TOML file, and the options are those of
    the command. ``freq("cohort.vcf.gz", groups=...)`` gives a Polars frame of sites.
    """
    given = _changed(locals())
    if not isinstance(source, System) and is_variant_file(source):
        if data is not None:
            raise UsageError("give one variant file, and name its populations with `groups`")
        _refuse(given - _FOR_VARIANTS - {"output"}, "a variant file")
        from allelic.sites.job import site_freq

        return site_freq(source, groups=groups, output=output, threads=threads)
    _refuse(given & _FOR_VARIANTS, "phenotypes")
    reading = Reading(
        sample_size=sample_size,
        units=units,
        by=by,
        columns=listed(columns),
        count_columns=listed(count_columns),
        per_person=per_person,
        sheets=listed(sheets),
        treat={
            str(word): "" if meant is None else str(meant) for word, meant in (treat or {}).items()
        },
        ignore=listed(ignore),
        skip_bad_rows=skip_bad_rows,
    )
    request = Request(level, bootstrap, seed, full, method, start, tolerance, trace, at)
    study = study_phenotypes(
        source, data, reading, request, output=output, json=json, report=report, pairs=pairs
    )
    if study.problems:
        message = f"rows left out: {len(study.problems):,}; the first is {study.problems[0]}"
        warnings.warn(message, SkippedRowsWarning, stacklevel=2)
    return study if has_populations(data) else study[0]


def is_variant_file(source: StrPath) -> bool:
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


def _changed(arguments: Mapping[str, object]) -> set[str]:
    defaults = freq.__kwdefaults__ or {}
    return {name for name, default in defaults.items() if not _is(arguments[name], default)}


def _is(value: object, default: object) -> bool:
    return value is default or (default is not None and value == default)


def _refuse(keywords: set[str], kind: str) -> None:
    if keywords:
        raise UsageError(f"`{min(keywords)}` does not apply to {kind}")
