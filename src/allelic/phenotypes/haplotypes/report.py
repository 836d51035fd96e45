"""The HTML report of a haplotype study."""

import numpy as np

from allelic.phenotypes.haplotypes import summary
from allelic.phenotypes.haplotypes.results import Haplotypes, HaplotypeStudy
from allelic.report.page import Page

_DRAWN, _LISTED, _DETAILED = 15, 25, 8  # haplotypes; and the largest populations, shown in full
_LONGEST_LABEL = 70
_LABELLED_LOCI = 12  # with more, the numbers would not fit in the linkage figure's cells


def haplotypes_page(study: HaplotypeStudy) -> Page:
    page = Page("Haplotype frequencies", subtitle=study.source)
    facts = {"People": f"{sum(found.people for found in study):,}"}
    if len(study) == 1:
        facts |= {"Loci": str(len(study[0].loci)), "Haplotypes": f"{len(study[0].table):,}"}
    page.facts(facts | ({"Populations": f"{len(study):,}"} if len(study) > 1 else {}))
    for remark in study.remarks:
        page.text(remark)
    if len(study) > 1:
        page.section("Populations")
        page.table(*summary.populations(study))
    if len(study) > _DETAILED:
        page.text(f"The {_DETAILED} largest follow. The table and the JSON have all.")
    for found in sorted(study, key=lambda found: -found.people)[:_DETAILED]:
        prefix = f"{found.population}: " if len(study) > 1 else ""
        page.section(f"{prefix}{'~'.join(found.loci)}")
        _frequencies(page, found)
        page.section(f"{prefix}Hardy-Weinberg equilibrium")
        page.text(
            "The fit assumes it. The first p-value compares the heterozygotes with those "
            "expected. The second compares all genotypes, with the rare alleles pooled."
        )
        page.table(*summary.loci(found))
        if found.linkage:
            page.section(f"{prefix}Linkage disequilibrium")
            _linkage(page, found)
    return page


def _frequencies(page: Page, found: Haplotypes) -> None:
    table, top = found.table, found.table.head(_DRAWN)
    rare = table.filter(table["copies"] < 1.5)["frequency"].sum()
    page.text(summary.fit_line(found))
    if rare > 0.05:
        page.note(
            f"Haplotypes that were seen about once hold {rare:.0%} of the frequency. The data say "
            "little about their phase, so many of them are wrong, and others were not seen at all."
        )
    caption = "The commonest haplotypes, each with two standard errors to either side."
    with page.figure("frequencies", caption, size=(7.6, 0.9 + 0.24 * len(top))) as axes:
        errors = 2 * top["standard_error"].fill_null(0).to_numpy()
        axes.barh(range(len(top)), top["frequency"], xerr=errors, error_kw={"linewidth": 1})
        labels = [
            name if len(name) <= _LONGEST_LABEL else f"{name[:_LONGEST_LABEL]}…"
            for name in top["haplotype"]
        ]
        axes.set_yticks(range(len(top)), labels, fontsize=8)
        axes.set(xlabel="Frequency", xlim=(0, None), ylim=(len(top) - 0.4, -0.6))
        axes.grid(visible=False, axis="y")
        axes.grid(visible=True, axis="x")
    page.table(*summary.commonest(found, _LISTED))
    if len(table) > _LISTED:
        caption = "How much of the frequency the commonest haplotypes hold."
        with page.figure("coverage", caption, size=(7.6, 2.6)) as axes:
            ranks = np.unique(np.geomspace(1, len(table), 300).round().astype(int))
            axes.semilogx(ranks, table["frequency"].cum_sum().to_numpy()[ranks - 1])
            axes.set(xlabel="Haplotypes", ylabel="Cumulative frequency", ylim=(0, 1.02))


def _linkage(page: Page, found: Haplotypes) -> None:
    page.text(
        "Each measure runs from 0 to 1, and rare alleles inflate it in a small sample. The p-value "
        "tests whether the two loci's genotypes are independent."
    )
    if (size := len(found.loci)) > 2:
        given = np.full((size, size), np.nan)
        for pair in found.linkage:
            first, second = map(found.loci.index, pair.loci)
            given[first, second], given[second, first] = (
                pair.first_given_second,
                pair.second_given_first,
            )
        caption = "Asymmetric LD: how far the allele of a column's locus settles that of a row's."
        with page.figure("linkage", caption, size=(7.6, min(1 + 0.5 * size, 7.6))) as axes:
            cells = axes.pcolormesh(given, vmin=0, vmax=1, cmap="Blues", edgecolor="white")
            axes.figure.colorbar(cells, ax=axes)
            centres, is_small = np.arange(size) + 0.5, size <= _LABELLED_LOCI
            axes.set_xticks(centres, found.loci, rotation=0 if is_small else 90)
            axes.set_yticks(centres, found.loci)
            axes.set(xlabel="Given", ylim=(size, 0))
            axes.grid(visible=False)
            for row, column in np.argwhere(~np.isnan(given) & is_small):
                value = given[row, column]
                colour = "white" if value > 0.55 else "black"
                axes.text(
                    centres[column],
                    centres[row],
                    f"{value:.2f}",
                    color=colour,
                    ha="center",
                    va="center",
                )
    page.table(*summary.linkage(found))
