"""The HTML report of ``allelic freq``."""

import os
import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from allelic.files.output import StrPath
from allelic.phenotypes.report import figures, populations, summary
from allelic.phenotypes.request import METHODS
from allelic.phenotypes.results import Estimate
from allelic.phenotypes.study import Study
from allelic.report.page import Page

MOST_ROWS = 500
_MOST_PROBLEMS, _MOST_PAIRS, _MOST_FACTS = 20, 100, 5
_MOST_WITH_ERRORS = 4  # alleles, whose standard errors fit the width of the page
_SHARE = re.compile(r" (?=[\d.]+%)")  # a genotype stays on a line with its probability


def write_report(study: Study, path: StrPath, *, source: StrPath = "") -> None:
    survey = study.survey
    page = Page(f"Allele frequencies: {survey.model.system.name}", subtitle=Path(source).name)
    # The likelihood is drawn for the largest sample.
    column = int(np.argmax(survey.people * survey.sized))
    estimate = study[column]
    page.facts(_facts(study, estimate))
    for remark in study.remarks:
        page.text(remark)
    for problem in study.problems[:_MOST_PROBLEMS]:  # the page may go where its folder is private
        page.note(f"Left out: {problem.replace(os.fspath(source), Path(source).name, 1)}")
    if len(study.problems) > _MOST_PROBLEMS:
        page.note(f"Left out: {len(study.problems) - _MOST_PROBLEMS:,} more rows.")

    if len(study) > 1:
        _add_populations(page, study)
    page.section(f"One in detail: {estimate.population}" if len(study) > 1 else "Alleles")
    add_section(page, summary.alleles(estimate))
    add_section(page, summary.fit(estimate))

    page.section("Observed and expected")
    figures.observed_and_expected(page, study, column, summary.unseen(estimate))
    add_section(page, summary.phenotypes(estimate))
    if unseen := summary.unseen(estimate):
        with page.folded(f"The {len(unseen):,} phenotypes that were not seen"):
            add_section(page, summary.phenotypes(estimate, seen=False))

    page.section("The likelihood, and three ways up it")
    paths = {method: study.path(method, column) for method in METHODS}
    figures.surface(page, study, column, paths)
    figures.convergence(page, study, column, paths)
    if estimate.methods:
        add_section(page, summary.methods(estimate.methods))
    page.write(report=path)


def add_section(page: Page, section: summary.Section) -> None:
    if columns := section.columns():
        header, *rows = zip(*columns, strict=True)
        page.table(header, ([_SHARE.sub("\xa0", cell) for cell in row] for row in rows))
    for line in section.lines:
        page.text(line)


def _facts(study: Study, estimate: Estimate) -> dict[str, str]:
    survey, facts = study.survey, {}
    if len(study) > 1:
        facts["Populations"] = f"{len(study):,}"
    if survey.sized.any():
        facts["People"] = summary.people(survey.people[survey.sized].sum())
    if study.problems:
        facts["Rows left out"] = f"{len(study.problems):,}"
    if len(study) == 1:
        p = estimate.frequencies
        commonest = sorted(p, key=lambda allele: -(p[allele] or 0))[:_MOST_FACTS]
        facts |= {a: summary.number(p[a], "not identifiable") for a in p if a in commonest}
    return facts


def _add_populations(page: Page, study: Study) -> None:
    page.section("The populations side by side")
    populations.side_by_side(page, study)
    has_room = len(study.survey.model.alleles) <= _MOST_WITH_ERRORS
    add_section(page, summary.populations(study, MOST_ROWS, errors=has_room))
    if len(study) > MOST_ROWS:
        page.text(f"These are the first {MOST_ROWS}. The output table has them all.")
    if (notes := summary.notes(study)).lines:
        with page.folded("Notes on the populations") if len(notes.lines) > 3 else nullcontext():
            add_section(page, notes)
    if study.homogeneity:
        page.section("Which populations differ")
        add_section(page, summary.homogeneity(study))
    if study.shows_pairs:
        populations.differences(page, study)
        add_section(page, summary.pairs(study, _MOST_PAIRS))
