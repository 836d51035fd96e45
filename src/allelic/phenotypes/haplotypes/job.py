"""``allelic.haplotypes``: from a table of typings to haplotype frequencies."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath
from allelic.files.table_writer import dialect_of, format_frame, format_rows, open_output
from allelic.files.tables import Frame
from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.equilibrium import hardy_weinberg, linkage, pool
from allelic.phenotypes.haplotypes.locus import build_locus
from allelic.phenotypes.haplotypes.reader import People, Reading, read_people
from allelic.phenotypes.haplotypes.results import Haplotypes, HaplotypeStudy, spelled
from allelic.phenotypes.haplotypes.search import Effort, fit_haplotypes, fit_margin
from allelic.phenotypes.haplotypes.typings import says_something
from allelic.phenotypes.haplotypes.uncertainty import standard_errors
from allelic.phenotypes.job import check_paths

MOST_POPULATIONS, MOST_STARTS = 1000, 10_000


def haplotypes(
    data: StrPath | Frame | Mapping[str, Sequence[object]],
    *,
    loci: str | Sequence[str] = (),
    by: str | None = None,
    fields: int | None = None,
    lone_allele: str | None = None,
    starts: int | None = None,
    seed: int = 1,
    output: StrPath | None = None,
    pairs: StrPath | None = None,
    json: StrPath | None = None,
    report: StrPath | None = None,
) -> HaplotypeStudy:
    """Estimate haplotype frequencies from unphased typings, for each population.

    ``data`` is a path, a data frame or a mapping of columns, with a row for each person and either
    two columns for each locus or GL strings. The keywords are the options of
    ``allelic freq haplotypes``. Nothing is written unless a path is given.
    """
    names = loci.replace(",", " ").replace("~", " ").split() if isinstance(loci, str) else loci
    reading = Reading(names, by, fields, lone_allele)
    if starts is not None and not 1 <= starts <= MOST_STARTS:
        raise UsageError(f"`starts` must lie from 1 to {MOST_STARTS:,}")
    if seed < 0:
        raise UsageError("`seed` must be 0 or more")
    check_paths(
        [output, pairs], json, report, [data if isinstance(data, str | os.PathLike) else None]
    )

    study = _study(read_people(data, reading), starts, seed)
    if output is not None:
        _write_table(output, [study.table])
    if pairs is not None:
        _write_table(pairs, (part for found in study for part in found.pairs_in_parts()))
    if json is not None:
        _write_json(json, study)
    if report is not None:
        from allelic.phenotypes.haplotypes.report import haplotypes_page

        haplotypes_page(study).write(report=report)
    return study


def _study(people: People, starts: int | None, seed: int) -> HaplotypeStudy:
    if len(people.populations) > MOST_POPULATIONS:
        raise AllelicError(
            f"`by` makes {len(people.populations):,} populations, past the limit of "
            f"{MOST_POPULATIONS:,}; name a column with fewer"
        )
    is_typed = {
        name: np.array(list(map(says_something, typings)))[of_person]
        for name, (typings, of_person, _) in people.loci.items()
    }
    has_typing = np.any(list(is_typed.values()), axis=0)
    if not has_typing.any():
        raise AllelicError(f"nobody in {people.source} is typed at {', '.join(people.loci)}")
    remarks = [f"Columns not used: {', '.join(people.unused)}."] if people.unused else []
    if left_out := people.names.filter(~has_typing).to_list():
        some = ", ".join(left_out[:10]) + (" and others" if len(left_out) > 10 else "")
        remarks.append(f"Left out, with no locus typed: {len(left_out):,} of the people ({some}).")
    found = []
    for population, everyone in people.populations.items():
        rows = everyone[has_typing[everyone]]
        loci = [name for name in people.loci if is_typed[name][rows].any()]
        if lacking := [name for name in people.loci if name not in loci]:
            remarks.append(f"Left out of {population}, as nobody is typed: {', '.join(lacking)}.")
        if loci:
            effort = Effort(starts, np.random.default_rng(seed))
            found.append(_estimate(people, population, rows, loci, effort))
    return HaplotypeStudy(people.source, tuple(found), remarks)


def _estimate(
    people: People, population: str, rows: Array, names: list[str], effort: Effort
) -> Haplotypes:
    loci = [build_locus(name, people.loci[name], rows, people.phase_bits) for name in names]
    margins = list(map(fit_margin, loci))
    phases, alleles, summit, heights, candidates = fit_haplotypes(loci, margins, effort)
    pooled = list(map(pool, loci, margins))
    allele_names = [locus.alleles for locus in loci]
    table = pl.select(
        haplotype=spelled(allele_names, alleles),
        frequency=summit.frequencies,
        standard_error=pl.Series(standard_errors(phases, summit.frequencies), nan_to_null=True),
        copies=summit.frequencies * 2 * len(rows),
    )
    return Haplotypes(
        population,
        tuple(names),
        len(rows),
        table,
        summit.log_likelihood,
        summit.converged,
        heights,
        dict(zip(names, map(hardy_weinberg, loci, margins, pooled), strict=True)),
        [
            linkage(
                (names[i], names[j]), alleles[:, [i, j]], summit.frequencies, pooled[i], pooled[j]
            )
            for i, j in combinations(range(len(loci)), 2)
        ],
        people.names.gather(rows),
        allele_names,
        candidates,
        int(effort.rng.integers(1 << 32)),
    )


def _write_table(path: StrPath, parts: Iterable[pl.DataFrame]) -> None:
    dialect = dialect_of(path)
    with open_output(path) as file:
        for number, part in enumerate(parts):
            file.write(b"" if number else format_rows([part.columns], dialect))
            file.write(
                format_frame(part.with_columns(pl.col(pl.Float64).round_sig_figs(6)), dialect)
            )


def _write_json(path: StrPath, study: HaplotypeStudy) -> None:
    with open_output(path) as file:
        for number, found in enumerate(study):
            file.write(b",\n" if number else b"[\n")
            for part in _json_parts(found, study.remarks):
                file.write(part)
        file.write(b"\n]\n")


def _json_parts(found: Haplotypes, notes: list[str]) -> Iterator[bytes]:
    """One population's object. Whole, millions of haplotypes would set the peak of memory."""
    import orjson

    def members(mapping: Mapping[str, object]) -> bytes:
        return orjson.dumps(mapping, option=orjson.OPT_INDENT_2)[1:-2]

    yield b"{" + members(
        {
            "population": found.population,
            "loci": found.loci,
            "sample_size": found.people,
            "log_likelihood": found.log_likelihood,
            "converged": found.converged,
            "starts": found.starts,
            "hardy_weinberg": found.hardy_weinberg,
            "linkage_disequilibrium": found.linkage,
            "notes": notes,
        }
    )
    for name, column in {"frequencies": "frequency", "standard_errors": "standard_error"}.items():
        yield f',\n  "{name}": {{'.encode()
        for number, rows in enumerate(found.table["haplotype", column].iter_slices()):
            yield b"," * (number > 0) + members(dict(rows.rows())).replace(b"\n", b"\n  ")
        yield b"\n  }"
    yield b"\n}"
