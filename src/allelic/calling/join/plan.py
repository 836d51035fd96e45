"""Which records to load together, and the few that the cohort's model is fitted to."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.loci import MARGIN, REACH
from allelic.calling.join.sources import WINDOW, Work
from allelic.reads.spans import EVERYWHERE, LAST_KEY, Spans, clipped, contains, rounded_out

SHARD_BYTES = 6 << 20  # of bgzipped gVCF: half a million records, and some 50 MB
_MOST_GROUND, _MOST_CELLS = 4 << 20, 32 << 20  # bases in a shard, and bases times samples
# A megabase has a thousand loci or more, and a large cohort's mean is known from far fewer.
_FITTED_WINDOWS, _FITTED_BYTES = 64, 8 << 20


class Shard(NamedTuple):
    spans: Spans  # in which its loci start
    shown: Spans  # whose records it writes


def plan_shards(work: Work, regions: Spans | None, samples: int) -> list[Shard]:
    shown = EVERYWHERE if regions is None else regions
    # Whole windows, since a file is entered at the start of one.
    wanted = rounded_out((shown - [REACH, 0]).clip(0), WINDOW)
    windows, sizes = work
    # A window's bytes run on to the next window that has a checkpoint.
    edges = wanted.ravel().searchsorted(np.r_[windows, LAST_KEY], "right")
    chosen = contains(wanted, windows) | (np.diff(edges) > 0)
    ground = min(_MOST_GROUND, _MOST_CELLS / samples)
    loads = np.maximum(sizes[chosen] / SHARD_BYTES, WINDOW / ground)
    shard = (loads.cumsum() - loads).astype(np.int64)
    # A shard's margin then starts at a checkpoint.
    cuts = [0, *(windows[chosen][1:][np.diff(shard) > 0] + MARGIN).tolist(), LAST_KEY]
    parts = (clipped(wanted, start, end) for start, end in pairwise(cuts))
    return [
        Shard(part, clipped(shown, part[0, 0], part[-1, 1] + REACH)) for part in parts if len(part)
    ]


def fitted_windows(work: Work, *, times: int = 1) -> list[Spans]:
    """Windows from all over the genome, at equal steps through the files' bytes."""
    if len(work.windows) == 0:
        return []
    ends = work.sizes.cumsum()
    usual = (work.sizes**2).sum() / max(ends[-1], 1)
    count = times * int(np.clip(_FITTED_BYTES / max(usual, 1), 1, _FITTED_WINDOWS))
    starts = np.unique(work.windows[ends.searchsorted((np.arange(count) + 0.5) / count * ends[-1])])
    return [np.array([[start + MARGIN, start + WINDOW]]) for start in starts.tolist()]
