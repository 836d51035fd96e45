"""The report of ``allelic genotype``."""

from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from allelic.mixture import GENOTYPES, FitOptions, Genotyping
from allelic.mixture.histogram import Ints
from allelic.mixture.report import text as genotype_text
from allelic.mixture.steps import Floats, floats
from allelic.report.page import COLOURS, GREY, Page

_MEANINGS = ("homozygous reference", "heterozygous", "homozygous variant")
_LABELS = [f"{name}, {meaning}" for name, meaning in zip(GENOTYPES, _MEANINGS, strict=True)]
_BINS = 25
_MOST_DEPTHS = 100
_MOST_TRACE_ROWS = 30


def genotype_page(result: Genotyping, settings: FitOptions | None, plot_depth: int) -> Page:
    """``settings`` are those of the fit, if there was one."""
    page = Page("SNV calls from allele counts", subtitle=Path(result.source).name)
    if len(result.samples) < 2:
        _facts(page, result)
    for doubt in genotype_text.doubts(result):
        page.note(doubt)
    if len(result.samples) > 1:
        header, *rows = genotype_text.samples(result)
        page.table([name[0].upper() + name[1:] for name in header], rows)
    for number, (name, sample) in enumerate(genotype_text.own_fits(result).items(), 1):
        if name:
            page.section(f"Sample {name}")
            _facts(page, sample)
        suffix = f"-{number}" * (number > 1)
        _fit(page, sample)
        _figures(page, sample, plot_depth, suffix)
        if settings:
            _course(page, sample, settings, suffix)
    if settings:
        _settings(page, settings)
    return page


def _facts(page: Page, result: Genotyping) -> None:
    page.facts(
        {
            "Loci": f"{result.loci:,}",
            "Called as SNVs": f"{result.snvs:,}",
            "Median depth": f"{result.histogram.depth_quantiles(1)[0]:,}",
            "Mixture": result.family,
        }
    )


def _figures(page: Page, result: Genotyping, plot_depth: int, suffix: str) -> None:
    if result.histogram.covered().size:
        page.section("Observed against fitted")
        caption = (
            "Loci by their share of non-reference reads, and the number that the fit expects at "
            "the same depths. Bars far from the black line are loci that the model explains badly."
        )
        with page.figure(f"allele-fractions{suffix}", caption) as axes:
            _draw_fractions(axes, result)
    page.section("The three classes")
    caption = f"Each class's probability of a reference count at depth {plot_depth:,}."
    with page.figure(f"pmf{suffix}", caption) as axes:
        _draw_pmfs(axes, result, plot_depth)


def _fit(page: Page, result: Genotyping) -> None:
    page.section("The fit")
    spread = "" if result.rho is None else ", which varies between loci with dispersion ρ"
    page.text(
        f"{genotype_text.course(result)} Each genotype has a weight π and a chance μ that a read "
        f"shows the reference{spread}. A locus is an SNV when AB and BB together have a "
        f"probability of at least {result.threshold:g}."
    )
    header, *rows = genotype_text.classes(result)
    page.table(
        ["Genotype", *map(_greek, header[1:-1]), "Loci where likeliest"],
        [[label, *row[1:]] for label, row in zip(_LABELS, rows, strict=True)],
    )
    for note in genotype_text.notes(result):
        page.text(note)
    page.text(f"The counts are those in the columns {', '.join(result.columns)}.")


def _course(page: Page, result: Genotyping, settings: FitOptions, suffix: str) -> None:
    page.section("Convergence")
    caption = f"The fit ends when an iteration gains less than {settings.epsilon:g}."
    with page.figure(f"log-posterior{suffix}", caption, size=(7.6, 2.6)) as axes:
        axes.plot(range(1, result.iterations + 1), result.log_posterior, marker="o")
        axes.set(xlabel="Iteration", ylabel="Log-posterior")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    header, *rows = genotype_text.trace(result)
    if len(rows) > _MOST_TRACE_ROWS:
        rows = [*rows[: _MOST_TRACE_ROWS - 1], rows[-1]]
    page.table([_greek(name) for name in header[:8]], [row[:8] for row in rows])


def _settings(page: Page, settings: FitOptions) -> None:
    page.section("Settings")
    priors = settings.priors
    values = zip(GENOTYPES, settings.pi, settings.mu, *vars(priors).values(), strict=True)
    page.table(
        ["Genotype", "Starting π", "Starting μ", "Prior α", "Prior β", "Prior δ"],
        [[name, *(f"{number:g}" for number in numbers)] for name, *numbers in values],
    )


def _greek(name: str) -> str:
    symbol, space, genotype = name.partition(" ")
    letters = {"pi": "π", "mu": "μ", "rho": "ρ"}
    return letters.get(symbol, symbol.capitalize()) + space + genotype


def _draw_pmfs(axes: Axes, result: Genotyping, depth: int) -> None:
    marker = "o" if depth <= 100 else ""
    for label, pmf in zip(_LABELS, result.fit.model.pmf(depth).T, strict=True):
        axes.plot(pmf, marker=marker, label=label)
    axes.set(xlabel=f"Reference reads of {depth:,}", ylabel="Probability", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(axes)


def _draw_fractions(axes: Axes, result: Genotyping) -> None:
    counts = result.histogram.covered()
    observed = np.bincount(_bin(counts.ref_count, counts.depth), counts.loci, _BINS)
    expected = _expected_by_bin(result) * counts.size
    centres = (np.arange(_BINS) + 0.5) / _BINS
    axes.bar(centres, observed, 0.92 / _BINS, color=GREY, label="Observed")
    for name, colour, loci in zip(GENOTYPES, COLOURS, expected, strict=False):
        axes.plot(centres, loci, color=colour, label=name)
    axes.plot(centres, expected.sum(axis=0), "o--k", linewidth=0.8, markersize=3, label="All three")
    axes.set_yscale("log")
    axes.set(xlim=(0, 1), ylim=(0.5, 2 * max(observed.max(), expected.sum(axis=0).max())))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()
    axes.set(xlabel="Non-reference allele fraction", ylabel="Loci (log scale)")
    _legend(axes)


def _expected_by_bin(result: Genotyping) -> Floats:
    """The share of loci that the fit puts in each class and bin, of shape (3, bins)."""
    model, cut = result.fit.caller, result.fit.fewest_non_ref

    @cache
    def binned(depth: int, pairs: int) -> Floats:
        """Of the loci at this depth, those with fewer non-reference reads than ``pairs``."""
        ref_count = depth - np.arange(min(pairs, depth + 1))
        joint = model.pi * np.exp(model.log_likelihoods(ref_count, depth))
        return floats([np.bincount(_bin(ref_count, depth), part, _BINS) for part in joint.T])

    def listed(depth: int) -> Floats:
        reads = min(depth, 1000)  # past this the depth hardly changes what falls in a bin
        shares = (binned(reads, reads + 1) - binned(depth, cut)).clip(0)
        return floats(shares / shares.sum())

    depths = result.histogram.depth_quantiles(_MOST_DEPTHS).tolist()
    return floats(np.mean([listed(depth) for depth in depths], axis=0))


def _bin(ref_count: Ints, depth: Ints | int) -> Ints:
    return np.minimum((depth - ref_count) * _BINS // depth, _BINS - 1)


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, borderaxespad=0.2)
