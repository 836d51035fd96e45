"""The tables that both the printed summary and the report show."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from allelic.phenotypes.haplotypes.results import Haplotypes, HaplotypeStudy

_PRINTED_HAPLOTYPES = 10


class Section(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def commonest(found: Haplotypes, count: int) -> Section:
    rows = [
        [name, f"{frequency:.5f}", _number(error, ".5f"), f"{copies:,.1f}"]
        for name, frequency, error, copies in found.table.head(count).rows()
    ]
    return Section(["Haplotype", "Frequency", "Std. error", "Copies"], rows)


def loci(found: Haplotypes) -> Section:
    header = [
        "Locus",
        "Typed",
        "Alleles",
        "Heterozygous",
        "Expected",
        "p",
        "χ²",
        "df",
        "Hardy-Weinberg p",
    ]
    rows = [
        [
            *(name, f"{locus.typed:,}", f"{locus.alleles:,}"),
            *(f"{locus.heterozygosity:.1%}", f"{locus.expected_heterozygosity:.1%}"),
            _p_value(locus.heterozygosity_p),
            *(f"{locus.chi_square:,.1f}", f"{locus.df:,}", _p_value(locus.p)),
        ]
        for name, locus in found.hardy_weinberg.items()
    ]
    return Section(header, rows)


def linkage(found: Haplotypes) -> Section:
    rows = []
    for pair in found.linkage:
        measures = pair.d_prime, pair.wn, pair.first_given_second, pair.second_given_first
        rows.append(["~".join(pair.loci), *(_number(m, ".3f") for m in measures), _p_value(pair.p)])
    return Section(["Loci", "D′", "Wn", "1st given 2nd", "2nd given 1st", "Linkage p"], rows)


def populations(study: HaplotypeStudy) -> Section:
    rows = [
        [
            *(found.population, f"{found.people:,}", f"{len(found.table):,}"),
            *(f"{found.log_likelihood:.2f}", *commonest(found, 1).rows[0][:2]),
        ]
        for found in study
    ]
    header = ["Population", "People", "Haplotypes", "Log-likelihood", "Commonest", "Frequency"]
    return Section(header, rows)


def fit_line(found: Haplotypes) -> str:
    starts = f"the best of {len(found.starts):,} starts" if len(found.starts) > 1 else "one start"
    ending = "" if found.converged else " EM had not converged."
    return f"Log-likelihood: {found.log_likelihood:.4f}, from {starts}.{ending}"


def as_text(study: HaplotypeStudy) -> str:
    return "\n\n".join(filter(None, _paragraphs(study)))


def printable(text: str) -> str:
    """A name from a file may not move the cursor."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _paragraphs(study: HaplotypeStudy) -> Iterator[str]:
    if len(study) > 1:
        yield _aligned(populations(study))
        return
    found = study[0]
    counts = f"{len(found.table):,} haplotypes in {found.people:,} people"
    yield printable(f"{'~'.join(found.loci)}: {counts}")
    yield from map(_aligned, (commonest(found, _PRINTED_HAPLOTYPES), loci(found), linkage(found)))
    yield fit_line(found)


def _aligned(section: Section) -> str:
    rows = [section.header, *section.rows] if section.rows else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join(printable("  ".join(cells)) for cells in lines)


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _p_value(p: float | None) -> str:
    return "<1e-16" if p is not None and p < 1e-16 else _number(p, ".3g")
