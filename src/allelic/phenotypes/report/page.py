"""The HTML report of ``allelic freq``."""

import numpy as np

from allelic.files.output import StrPath
from allelic.phenotypes.report import figures, summary
from allelic.phenotypes.request import METHODS
from allelic.phenotypes.study import Study
from allelic.report.page import Page

MOST_ROWS = 500
_MOST_PROBLEMS = 20


def write_report(study: Study, path: StrPath, *, source: str = "") -> None:
    survey = study.survey
    page = Page(f"Allele frequencies: {survey.model.system.name}", subtitle=source)
    # The likelihood is drawn for the largest sample.
    column = int(np.argmax(survey.people * survey.sized))
    estimate = study[column]
    if len(study) == 1:
        shown = list(estimate.frequencies.items())[:8]
        facts = {name: summary.number(value, "not identifiable") for name, value in shown}
        page.facts({"People": summary.people(estimate.sample_size)} | facts)
    else:
        total = survey.people[survey.sized].sum() if survey.sized.any() else None
        facts = {"Populations": f"{len(study):,}", "People": summary.people(total)}
        page.facts(facts | {"Rows left out": f"{len(study.problems):,}"})
    for problem in study.problems[:_MOST_PROBLEMS]:
        page.note(f"Left out: {problem}")
    if len(study.problems) > _MOST_PROBLEMS:
        page.note(f"Left out: {len(study.problems) - _MOST_PROBLEMS:,} more rows.")
    for remark in study.remarks:
        page.note(remark)

    if len(study) > 1:
        page.section("The populations side by side")
        figures.side_by_side(page, study)
        add_section(page, summary.comparison(study))
        add_section(page, summary.populations(study, MOST_ROWS))
        if len(study) > MOST_ROWS:
            page.text(f"These are the first {MOST_ROWS}. The output table has them all.")
    page.section(f"One in detail: {estimate.population}" if len(study) > 1 else "Alleles")
    add_section(page, summary.alleles(estimate))
    add_section(page, summary.fit(estimate))

    page.section("Observed and expected")
    figures.observed_and_expected(page, study, column)
    add_section(page, summary.phenotypes(estimate))

    page.section("The likelihood, and three ways up it")
    paths = {method: study.path(method, column) for method in METHODS}
    figures.surface(page, study, column, paths)
    figures.convergence(page, study, column, paths)
    if estimate.methods:
        add_section(page, summary.methods(estimate.methods))
    page.write(report=path)


def add_section(page: Page, section: summary.Section) -> None:
    if section.rows:
        page.table(section.header, section.rows)
    for line in section.lines:
        page.text(line)
