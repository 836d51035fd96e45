"""The report's view along the genome: depth, allele fractions, and amplicons that dropped out."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from allelic.calling.output.track import FRACTION_EDGES, Track, bin_size
from allelic.files.primers import Primers
from allelic.jit.compiled import Array
from allelic.report.page import Page

DROPPED_OUT = 20  # reads; ARTIC's pipeline masks what has fewer
_WIDE = 7.6, 2.4
_MOST_CONTIGS, _MOST_ROWS = 30, 200


def along_the_genome(
    page: Page, samples: Sequence[str], lengths: Array, track: Track, primers: Primers | None
) -> None:
    page.section("Along the genome")
    size = bin_size(lengths)
    edges = np.minimum(np.arange(len(track.bases) + 1) * size, lengths.sum())
    caption = f"The mean depth of each {size:,} bases, with the contigs laid end to end."
    with page.figure("genome-depth", caption, size=_WIDE) as axes:
        axes.stairs(track.bases / np.diff(edges) / len(samples), edges, fill=True)
        label_genome(axes, lengths, "Depth")
    caption = "The share of reads that show a non-reference allele, at each variant."
    with page.figure("genome-fractions", caption, size=_WIDE) as axes:
        place, fraction = np.nonzero(track.variants)
        middles = np.sqrt(FRACTION_EDGES[:-1] * FRACTION_EDGES[1:]).clip(max=1)
        opacity = np.maximum(track.variants[place, fraction] / track.variants.max(initial=1), 0.4)
        axes.scatter(
            (place + 0.5) * size,
            middles[fraction],
            s=12,
            alpha=opacity if len(place) else 1,
            linewidths=0,
            rasterized=len(place) > 2000,
        )
        axes.set(yscale="log", ylim=(min(middles[fraction].min(initial=1), 0.1) / 1.5, 1.2))
        label_genome(axes, lengths, "Allele fraction")
    if primers and primers.amplicons:
        _dropouts(page, samples, list(primers.amplicons), track.amplicon_depths)


def label_genome(axes: Axes, lengths: Array, name: str) -> None:
    axes.set(xlabel="Position", ylabel=name, xlim=(0, lengths.sum()))
    axes.xaxis.set_major_formatter(EngFormatter(unit="b"))
    for end in lengths.cumsum()[:-1][:_MOST_CONTIGS]:
        axes.axvline(end, color="grey", linewidth=0.4)


def _dropouts(page: Page, samples: Sequence[str], names: Sequence[str], depths: Array) -> None:
    dropped = np.argwhere(depths < DROPPED_OUT)
    page.text(
        f"{len(dropped):,} of {depths.size:,} amplicons dropped out, with under {DROPPED_OUT} "
        "reads at their middle."
        + (f" These are the first {_MOST_ROWS}." if len(dropped) > _MOST_ROWS else "")
    )
    if len(dropped):
        rows = [[samples[s], names[a], int(depths[s, a])] for s, a in dropped[:_MOST_ROWS].tolist()]
        page.table(["Sample", "Amplicon", "Depth"], rows)
