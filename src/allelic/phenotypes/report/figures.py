"""The figures of one population: its counts, its likelihood and the methods' paths."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from allelic.fitting.batch import Floats
from allelic.phenotypes.rarity import critical_value
from allelic.phenotypes.report.summary import METHOD_NAMES
from allelic.phenotypes.study import Study
from allelic.phenotypes.surface import profile
from allelic.report.page import COLOURS, GREY, Page

_MOST_BARS, _MOST_MARKERS = 30, 200


def observed_and_expected(page: Page, study: Study, column: int, unseen: list[str]) -> None:
    observed, expected = study.survey.counts[:, column], study.analysis.expected[:, column]
    most = min(_MOST_BARS, len(observed) - len(unseen))
    shown = np.sort(np.argsort(-np.maximum(observed, expected))[:most])
    caption = "Each phenotype as observed, and as expected under Hardy-Weinberg equilibrium."
    with page.figure("expected", caption, size=(7.6, 2.9)) as axes:
        places, labels = np.arange(len(shown)), [study.survey.model.labels[at][:24] for at in shown]
        axes.bar(places - 0.2, observed[shown], 0.4, label="Observed")
        axes.bar(places + 0.2, expected[shown], 0.4, label="Expected", color=GREY)
        axes.set_xticks(places, labels, rotation=90 if len("  ".join(labels)) > 80 else 0)
        axes.set_ylabel("People" if study.survey.sized[column] else "Percent")
        legend(axes)


def surface(page: Page, study: Study, column: int, paths: dict[str, Floats]) -> None:
    """The likelihood of two alleles, or of one where the locus has only two."""
    model, p = study.survey.model, study.analysis.maxima.p[:, column]
    locus = np.flatnonzero(model.together[0])
    drawn = (locus[:-1] if len(locus) <= 3 else locus[np.argsort(-p[locus])[:2]]).tolist()
    profiled = " The other alleles are at their best." * (model.directions.shape[1] > len(drawn))
    caption = f"The log-likelihood below its maximum, with each method's path.{profiled}"
    with page.figure("surface", caption, size=(7.6, 3.4 if len(drawn) == 1 else 5.2)) as axes:
        _draw(axes, study, column, drawn, np.array([[0.0, 1.0]] * len(drawn)), paths)
    if not study.survey.sized[column]:
        return
    bounds, errors = study.analysis.allele_intervals, study.analysis.standard_errors[:, column]
    reach = 2 * np.nan_to_num(errors, nan=0.02)
    low, high = (p - reach, p + reach) if bounds is None else bounds[:, :, column]
    window = np.clip([low - (high - low) / 2, high + (high - low) / 2], 0, 1).T[drawn]
    caption = f"Close to the maximum, with the {_percent(study)} confidence region.{profiled}"
    with page.figure("region", caption, size=(7.6, 3.4 if len(drawn) == 1 else 4.4)) as axes:
        _draw(axes, study, column, drawn, window, paths)


def convergence(page: Page, study: Study, column: int, paths: dict[str, Floats]) -> None:
    likelihood = study.survey.model.likelihood(study.survey.counts[:, [column]])
    top = study.analysis.maxima.value[column]
    caption = "How far each method is below the maximum, until rounding hides the difference."
    with page.figure("convergence", caption) as axes:
        for method, path in paths.items():
            gaps = top - likelihood.take(np.zeros(path.shape[1], np.intp)).value(path)
            visible = gaps > 1e-14 * max(abs(top), 1)
            marker = "o" if visible.sum() <= _MOST_MARKERS else ""
            axes.plot(
                np.flatnonzero(visible) + 1,
                np.log10(gaps[visible]),
                marker=marker,
                label=METHOD_NAMES[method],
            )
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if max(path.shape[1] for path in paths.values()) > _MOST_MARKERS:
            axes.set_xscale("log")
        axes.yaxis.set_major_formatter("1e{x:g}")
        axes.set(xlabel="Round", ylabel="Log-likelihood below the maximum")
        legend(axes)


def _draw(
    axes: Axes,
    study: Study,
    column: int,
    drawn: list[int],
    window: Floats,
    paths: dict[str, Floats],
) -> None:
    model, maxima, level = study.survey.model, study.analysis.maxima, study.analysis.request.level
    counts, best = study.survey.counts[:, [column]], maxima.p[:, [column]]
    steps = 300 if len(drawn) == 1 else 90 if len(best) <= 12 else 24
    inset = 1e-3 * np.diff(window)[:, 0]
    grid = np.meshgrid(*np.linspace(window[:, 0] + inset, window[:, 1] - inset, steps).T)

    def height(at: Floats) -> Floats:
        heights: Floats = profile(model, counts, best, drawn, at) - maxima.value[column]
        return heights

    heights = height(np.array([axis.ravel() for axis in grid])).reshape(grid[0].shape)
    sized, region = study.survey.sized[column], f"{_percent(study)} confidence region"
    if len(drawn) == 1:
        axes.plot(grid[0], heights, color=COLOURS[-1], linewidth=1)
        if sized:
            inside = heights >= -(critical_value(level) ** 2) / 2
            span = axes.get_xaxis_transform()
            axes.fill_between(grid[0], 0, 1, inside, transform=span, color=GREY, label=region)
        axes.set(ylabel="Log-likelihood below the maximum", ylim=axes.get_ylim())
    else:
        depth = max(-np.nanmedian(heights), 1e-6)
        levels = sorted({-float(f"{depth * 2.5**power:.1g}") for power in range(-4, 3)})
        contours = axes.contour(
            *grid, heights, levels, colors=GREY, linewidths=0.8, linestyles="solid"
        )
        axes.clabel(contours, fmt="%g", fontsize=8, colors="#7b8794")
        if sized:  # half of the chi-square quantile for two degrees of freedom
            axes.contourf(*grid, heights, [math.log(1 - level), 1], colors=[GREY], alpha=0.6)
            axes.fill([], [], color=GREY, alpha=0.6, label=region)
        axes.plot([0, 1], [1, 0], color=GREY, linewidth=1)
        axes.set(ylabel=f"Frequency of {model.alleles[drawn[1]]}", ylim=window[1])
        axes.grid(False)

    def mark(points: Floats, style: str, **options: object) -> None:
        shown = points[drawn, :_MOST_MARKERS]
        axes.plot(shown[0], shown[1] if len(drawn) == 2 else height(shown), style, **options)  # type: ignore[arg-type]

    for order, (method, path) in enumerate(paths.items()):
        style = "o-" if len(drawn) == 2 else "o"
        mark(
            path, style, color=COLOURS[order], label=METHOD_NAMES[method], lw=1.2, zorder=5 - order
        )
    mark(best, "k*", markersize=10, label="Maximum", zorder=6)
    axes.set(xlabel=f"Frequency of {model.alleles[drawn[0]]}", xlim=window[0])
    legend(axes)


def _percent(study: Study) -> str:
    return f"{100 * study.analysis.request.level:g}%"


def legend(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=7, borderaxespad=0.2)
