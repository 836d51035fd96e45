"""A study as plain text."""

import re
from collections.abc import Iterator

from allelic.phenotypes.report import summary
from allelic.phenotypes.study import Study

_MOST_PAIRS = 10
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NUMERIC = re.compile(r"-|not identifiable|[-<]?\d[\d.,e+() -]*( to .*)?")


def printable(text: str) -> str:
    """A name from a file may not move the cursor."""
    return _CONTROL.sub(" ", text)


def paragraphs(study: Study, *, with_populations: bool = True) -> Iterator[str]:
    if len(study) == 1:
        estimate = study[0]
        yield printable(summary.heading(estimate))
        for section in (summary.alleles, summary.phenotypes, summary.fit):
            yield as_text(section(estimate))
        yield from (as_text(section, titled=True) for section in summary.searches(estimate))
        return
    yield printable(f"{study.survey.model.system.name}, {len(study):,} populations")
    if with_populations:
        yield as_text(summary.populations(study))
    yield as_text(summary.notes(study))
    yield as_text(summary.homogeneity(study))
    yield as_text(summary.pairs(study, _MOST_PAIRS))
    request = study.analysis.request
    if request.trace or request.at is not None or len(request.methods) > 1:
        for estimate in study:
            yield printable(summary.heading(estimate))
            yield from (as_text(section, titled=True) for section in summary.searches(estimate))


def as_text(section: summary.Section, *, titled: bool = False) -> str:
    columns: list[list[str]] = []
    for cells in section.columns():
        numeric = columns and all(map(_NUMERIC.fullmatch, cells[1:]))
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    table = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    return "\n".join(map(printable, [*[section.title] * titled, *table, *section.lines]))
