"""The figures that set populations side by side."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from allelic.fitting.batch import Ints
from allelic.phenotypes.report.figures import legend
from allelic.phenotypes.study import Study
from allelic.report.page import COLOURS, GREY, Page

_MOST_NAMED, _MOST_IN_A_LIST = 40, 150
_FEWEST_IN_A_SQUARE = 6
_BINS = 100


def side_by_side(page: Page, study: Study) -> None:
    """The commonest alleles: by name where there is room, and as distributions for many."""
    means = study.analysis.maxima.p.mean(axis=1)
    alleles = np.sort(np.argsort(-means)[: min(len(COLOURS), np.count_nonzero(means))]).tolist()
    if len(study) <= _MOST_NAMED:
        _by_name(page, study, alleles, np.arange(len(study)))
        return
    caption = "How each allele's frequency is spread over the populations, and where it ends."
    with page.figure("spread", caption, size=(7.6, 0.7 + 0.75 * len(alleles))) as axes:
        for order, allele in enumerate(alleles):
            _distribution(axes, study, allele, order)
        axes.set_yticks(-np.arange(len(alleles)), [study.survey.model.alleles[a] for a in alleles])
        axes.set(xlabel="Allele frequency", xlim=(0, 1), ylim=(0.6 - len(alleles), 0.7))
    if len(study) <= _MOST_IN_A_LIST:
        p = study.analysis.maxima.p
        varied = int(p.std(axis=1).argmax())
        with page.folded(f"Each population, in order of {study.survey.model.alleles[varied]}"):
            _by_name(page, study, alleles, np.argsort(p[varied]))


def differences(page: Page, study: Study) -> None:
    """A square for each pair, in an order that puts like populations together."""
    if not (compared := study.compared) or len(study) < _FEWEST_IN_A_SQUARE:
        return
    sized, alpha = np.flatnonzero(study.survey.sized), 1 - study.analysis.request.level
    p = study.analysis.maxima.p[:, sized]
    order = sized[np.argsort(np.linalg.svd(p - p.mean(axis=1)[:, None], full_matrices=False)[2][0])]
    differ = np.full((len(study), len(study)), np.nan)
    first, second = compared.members
    differ[first, second] = differ[second, first] = compared.adjusted < alpha
    caption = "The pairs that differ after Holm's correction. Like populations stand together."
    caption += " Not all are named." * (len(order) > _MOST_NAMED)
    with page.figure("pairs", caption, size=(7.6, min(2 + 0.3 * len(order), 7.6))) as axes:
        colours = ListedColormap([GREY, COLOURS[0]])
        axes.imshow(differ[np.ix_(order, order)], colours, vmin=0, vmax=1, interpolation="none")
        places = np.arange(len(order))[:: -(-len(order) // _MOST_NAMED)]
        names = [study.survey.names[at][:20] for at in order[places]]
        axes.set_xticks(places, names, rotation=90, fontsize=8)
        axes.set_yticks(places, names, fontsize=8)
        axes.grid(False)
        for colour, label in ((COLOURS[0], "Differ"), (GREY, "Not shown to differ")):
            axes.fill([], [], color=colour, label=label)
        legend(axes)


def _by_name(page: Page, study: Study, alleles: list[int], order: Ints) -> None:
    analysis, places = study.analysis, np.arange(len(study))
    bounds, row = analysis.allele_intervals, 0.27 if len(study) <= _MOST_NAMED else 0.16
    caption = "Allele frequencies" + (" with their intervals." if bounds is not None else ".")
    with page.figure("populations", caption, size=(7.6, 1.1 + row * len(study))) as axes:
        for rank, allele in enumerate(alleles):
            heights = places + 0.5 * (rank + 0.5) / len(alleles) - 0.25
            axes.plot(
                analysis.p[allele, order], heights, "o", label=study.survey.model.alleles[allele]
            )
            if bounds is not None:
                low, high = bounds[:, allele, order]
                axes.hlines(heights, low, high, color=COLOURS[rank])
        axes.set_yticks(places, [study.survey.names[at][:32] for at in order])
        axes.set(xlabel="Allele frequency", xlim=(0, None), ylim=(len(study) - 0.5, -0.5))
        legend(axes)


def _distribution(axes: Axes, study: Study, allele: int, order: int) -> None:
    p = study.analysis.p[allele]
    if np.isnan(p).all():
        return
    heights, edges = np.histogram(p, bins=_BINS, range=(0, 1))
    tops = 0.6 * heights / heights.max() - order
    axes.stairs(tops, edges, baseline=-order, fill=True, color=COLOURS[order])
    low, high = (
        f"{study.survey.names[at][:24]} ({p[at]:.3f})" for at in (np.nanargmin(p), np.nanargmax(p))
    )
    at_left = np.nanmean(p) < 0.5
    place, side = (np.nanmin(p), "left") if at_left else (np.nanmax(p), "right")
    axes.text(place, -order - 0.06, f"{low} to {high}", ha=side, va="top", fontsize=8)
