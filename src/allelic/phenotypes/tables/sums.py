"""Finds the populations of a table that only add others up."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from allelic.fitting.batch import Bools, Floats
from allelic.phenotypes.tables.words import TOTAL, totals_among

_MOST_BREAKDOWNS = 12
NO_COINCIDENCE = 50  # people, from which an exact sum of two rows is not chance


def find_sums(
    names: Sequence[tuple[str, ...]], values: Floats, stated: Bools
) -> tuple[Bools, Bools]:
    """Which populations are sums, and which of those are called so but do not add up.

    A sum is of the rows that share the rest of its name, or of the run above or below it. One that
    is not called a total must add up, and have a blank in its name or be the first or the last.
    """
    called, gapped = np.zeros((2, len(names)), bool)
    for parts in zip(*names, strict=True):
        totals = totals_among(parts)
        called |= [part in totals for part in parts] if totals else False
        gapped |= [not part for part in parts] if len(names[0]) > 1 else False
    if called.all():
        return ~called, ~called

    def equals(at: int, total: Floats) -> bool:
        return bool((np.abs(total - values[:, at]) < 0.5)[stated[:, at]].all())

    def adds_up(candidates: Bools, members: Bools) -> Bools:
        if not candidates.any():
            return candidates
        found, own = np.zeros_like(candidates), values * members
        running = np.hstack([np.zeros((len(values), 1)), own.cumsum(axis=1)])
        edges = [-1, *np.flatnonzero(candidates).tolist(), len(names)]
        shared: dict[tuple[int, ...], dict[tuple[str, ...], list[int]]] = {}
        for before, at, after in zip(edges, edges[1:], edges[2:], strict=False):
            kept = tuple(i for i, part in enumerate(names[at]) if part and not TOTAL.search(part))
            if kept not in shared:
                shared[kept] = defaultdict(list)
                for other in np.flatnonzero(members).tolist():
                    shared[kept][tuple(names[other][i] for i in kept)].append(other)
            alike = shared[kept][tuple(names[at][i] for i in kept)]
            runs = running[:, at] - running[:, before + 1], running[:, after] - running[:, at]
            found[at] = (len(alike) > 1 or called[at]) and equals(at, own[:, alike].sum(axis=1))
            found[at] |= called[at] and any(equals(at, run) for run in runs)
        return found

    sums = called | adds_up(gapped & ~called, ~called & ~gapped)
    sums |= _breakdowns(values, ~sums)
    wrong = called & ~adds_up(called, ~sums)
    for at in (len(names) - 1, 0):
        others = ~sums & (np.arange(len(names)) != at)
        if stated[:, at].any() and others.sum() > 1 and equals(at, values[:, others].sum(axis=1)):
            unlike = np.linalg.matrix_rank(values[:, others]) > 1
            sums[at] |= others.sum() > 2 or (unlike and values[:, at].sum() >= NO_COINCIDENCE)
    return sums, wrong


def _breakdowns(values: Floats, members: Bools) -> Bools:
    """The populations that divide up the first few again: by age, say, after those by sex."""
    places, again = np.flatnonzero(members), np.zeros_like(members)
    running = values[:, places].cumsum(axis=1)
    people = running.sum(axis=0)
    for times in range(2, min(len(places) // 2, _MOST_BREAKDOWNS) + 1):
        once = running[:, -1:] / times
        ends = np.searchsorted(people, once.sum() * np.arange(1, times)).clip(max=len(places) - 1)
        agree = (running[:, ends] == once * np.arange(1, times)).all()
        if agree and 0 < ends[0] < len(places) - 2 and once.sum() >= NO_COINCIDENCE:
            first, second = np.split(values[:, places], [ends[0] + 1], axis=1)
            # Rows that were merely copied are populations of their own.
            again[places[first.shape[1] :]] = not (first == second[:, :1]).all(axis=0).any()
    return again
