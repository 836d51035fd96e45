"""``allelic.freq``, which hands phenotypes to one job and a variant file to another."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from allelic.errors import UsageError
from allelic.files.output import StrPath
from allelic.phenotypes.job import has_populations, refuse_options, study_phenotypes
from allelic.phenotypes.results import Estimate
from allelic.phenotypes.study import Study
from allelic.phenotypes.system import System
from allelic.phenotypes.system_file import system_path
from allelic.phenotypes.tables.reader import Counts, Populations

if TYPE_CHECKING:
    import polars as pl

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
        refuse_options(options.keys() - {"groups", "output", "threads"}, "a variant file")
        from allelic.sites.job import site_freq

        return site_freq(source, **options)
    study = study_phenotypes(source, data, **options)
    if study.problems:
        message = f"rows left out: {len(study.problems):,}; the first is {study.problems[0]}"
        warnings.warn(message, SkippedRowsWarning, stacklevel=2)
    return study if has_populations(data) else study[0]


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
