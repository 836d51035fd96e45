"""The report of ``somatic``."""

import numpy as np

from allelic.calling.model.mutations import FAMILIES, PLAIN_INDEL, SUBSTITUTIONS
from allelic.calling.model.spectrum import FRACTIONS
from allelic.calling.priors.tumour import EDGES, TUMOUR
from allelic.calling.report.genome import label_genome
from allelic.calling.somatic.balance import Balance
from allelic.calling.somatic.pair import Outcome
from allelic.calling.somatic.records import FILTERS, PASS, verdicts_of
from allelic.calling.somatic.summary import SWAPPED, SomaticSummary, percent
from allelic.jit.compiled import Array
from allelic.reads.spans import distances_to
from allelic.report.page import COLOURS, GREY, Page

_WIDE, _MOST_POINTS = (7.6, 2.6), 20_000


def somatic_report(summary: SomaticSummary, outcome: Outcome, lengths: Array) -> Page:
    page = Page("Somatic mutations", subtitle=" against ".join(summary.samples))
    burden = summary.mutations_per_megabase
    page.facts(
        {
            "SNVs": f"{summary.snvs:,}",
            "Multi-base": f"{summary.multi_base:,}",
            "Indels": f"{summary.indels:,}",
            "Per callable Mb": "unknown" if burden is None else f"{burden:,g}",
            "Purity": percent(summary.purity),
            "Tumour in normal": percent(summary.tumour_in_normal),
            "Contamination": percent(summary.contamination),
            "Smallest fraction": percent(summary.smallest_fraction),
        }
    )
    if summary.looks_swapped:
        page.note(f"{SWAPPED.capitalize()}.")
    if len(summary.samples) == 1:
        page.note(
            "There is no normal, so a mutation at a fraction that an inherited allele could have "
            "is filtered as Germline, unless a population's list makes that unlikely."
        )
    page.text(
        f"{summary.callable_bases:,} bases are callable. The smallest fraction is that at which a "
        "transition with its expected reads would pass, at the median depth and the fitted rates."
    )
    _fractions(page, outcome, summary.purity)
    _spectrum(page, list(summary.spectrum.values()))
    _balance(page, outcome.verdict.balance, lengths)
    page.section("Libraries and rejected alleles")
    page.table(
        ["Sample", "Depth", "Oxidation, G to T", "Deamination, C to T"],
        [
            [
                name,
                f"{each['depth']:,.0f}",
                f"{each['oxidation']:.3%}",
                f"{each['deamination']:.3%}",
            ]
            for name, each in zip(summary.samples, summary.libraries, strict=True)
        ],
    )
    page.table(
        ["FILTER", "Meaning", "Records"],
        [[name, FILTERS[name], f"{count:,}"] for name, count in summary.filtered.items()],
    )
    return page


def _fractions(page: Page, outcome: Outcome, purity: float | None) -> None:
    page.section("Allele fractions")
    rows, verdict = outcome.shown.rows, outcome.verdict
    fractions = rows["fraction"][verdicts_of(rows, verdict.posteriors) == PASS, TUMOUR]
    edges = EDGES[::-1]
    caption = (
        "The bars count the calls by the fraction that their reads show. The line is the fit: how "
        "many of the candidates are mutations at each true fraction."
    )
    with page.figure("allele-fractions", caption) as axes:
        counts = np.histogram(fractions.clip(edges[0], 1), edges)[0]
        axes.stairs(counts, edges, fill=True, alpha=0.7, label="calls")
        axes.plot(FRACTIONS, verdict.fit.mutations_by_fraction, color=COLOURS[1], label="fit")
        if purity is not None:
            axes.axvline(
                purity / 2, color="grey", linestyle="--", label="clonal, on one of two copies"
            )
        lowest = min(fractions.min(initial=1) / 2, 0.02)
        axes.set(
            xscale="log", xlim=(lowest, 1), xlabel="Fraction in the tumour", ylabel="Mutations"
        )
        axes.set_xticks(
            [tick for tick in (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if tick >= lowest]
        )
        axes.legend()


def _spectrum(page: Page, counts: list[int]) -> None:
    page.section("Spectrum of substitutions")
    caption = "The 96 contexts, in COSMIC's order: by the base before, then by the base after."
    with page.figure("spectrum", caption, size=_WIDE) as axes:
        axes.bar(
            range(PLAIN_INDEL), counts, color=[COLOURS[each] for each in FAMILIES[:PLAIN_INDEL]]
        )
        axes.set_xticks(
            np.arange(7.5, PLAIN_INDEL, 16), [name[2:5] for name in SUBSTITUTIONS[::16]]
        )
        axes.set(ylabel="SNVs", xlim=(-1, PLAIN_INDEL))


def _balance(page: Page, balance: Balance, lengths: Array) -> None:
    page.section("Balance of the inherited chromosomes")
    if len(balance.keys) == 0:
        page.text("The reads hold no inherited heterozygote.")
        return
    keys, fractions, minor = (each[:: -(-len(each) // _MOST_POINTS)] for each in balance)
    caption = (
        "The tumour's fraction of each inherited heterozygote, and the fitted share of each "
        "chromosome. The two part where copies were gained or lost."
    )
    with page.figure("balance", caption, size=_WIDE) as axes:
        places = distances_to(keys, lengths)
        axes.scatter(places, fractions, s=5, color=GREY, linewidths=0, rasterized=True)
        for share in (minor, 1 - minor):
            axes.scatter(places, share, s=3, color=COLOURS[0], linewidths=0, rasterized=True)
        label_genome(axes, lengths, "Allele fraction")
        axes.set(ylim=(0, 1), xlim=(places[0] - 1, places[-1] + 1))
