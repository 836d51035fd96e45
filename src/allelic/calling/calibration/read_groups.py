"""A first look at each read group: which are alike, and whether any is beyond the model."""

import numpy as np

from allelic.errors import AllelicError
from allelic.jit.compiled import Array
from allelic.reads.alignments import Alignments
from allelic.reads.batch import Batch
from allelic.reads.records import BASES, DELETE, INSERT
from allelic.reads.scan import GOOD_QUALITY, SUBSTITUTE, Differences

_ALIKE = 2.0  # the factor within which lanes of one library agree, and instruments do not
_STANDARD_ERRORS = 3  # that a small group's counts are allowed besides
# Bisulfite turns about a fifth of all bases into C>T or G>A. Ancient DNA stays under a fiftieth.
_CONVERTED_SHARE, _CONVERTED_TO_JUDGE = 0.05, 500
_A, _C, _G, _T = map(BASES.index, "ACGT")


def pool_read_groups(
    batch: Batch, found: Differences, alignments: Alignments
) -> tuple[Array, Array]:
    """Each profile's sample, and each group's profile. The batch has a profile for each group.

    A sample's profiles come largest first. A group without sampled reads follows its file.
    """
    groups, of_read = alignments.groups, batch.reads["profile"]
    of_row, kind = of_read.repeat(np.diff(found.first)), found.rows["kind"]
    confident = (kind == SUBSTITUTE) & (found.rows["quality"] >= GOOD_QUALITY)
    bases = np.bincount(of_read, batch.reads["length"], len(groups))
    events = [of_read, of_row[confident], of_row[(kind == INSERT) | (kind == DELETE)]]
    counts = np.column_stack([np.bincount(each, minlength=len(groups)) for each in events])
    _refuse_bisulfite(batch, found, of_row, bases, alignments)

    leaders: dict[int, list[int]] = {}
    largest: dict[tuple[int, int], int] = {}
    leader_of = np.empty(len(groups), np.int64)
    for number in np.argsort(-bases, kind="stable").tolist():
        sample, file = groups[number].sample, groups[number].file
        own = leaders.setdefault(sample, [])
        tried = [largest[sample, file], *own] if (sample, file) in largest else own
        alike = (
            each for each in tried if _are_alike(counts[[number, each]], bases[[number, each]])
        )
        leader_of[number] = leader = next(alike, number)
        largest.setdefault((sample, file), leader)
        if leader == number:
            own.append(number)
    in_order = [leader for sample in sorted(leaders) for leader in leaders[sample]]
    profile_of_leader = np.empty(len(groups), np.int64)
    profile_of_leader[in_order] = range(len(in_order))
    return np.array([groups[leader].sample for leader in in_order]), profile_of_leader[leader_of]


def _are_alike(counts: Array, bases: Array) -> bool:
    """Whether two groups have about as many reads, mismatches and gaps for each base."""
    if not bases.all():
        return True
    logs = np.log((counts + 1) / bases[:, None])
    noise = np.sqrt((1 / (counts + 1)).sum(axis=0))
    return bool((np.abs(logs[0] - logs[1]) < np.log(_ALIKE) + _STANDARD_ERRORS * noise).all())


def _refuse_bisulfite(
    batch: Batch, found: Differences, of_row: Array, bases: Array, alignments: Alignments
) -> None:
    was, base = batch.reference[found.rows["position"]], found.rows["base"]
    is_converted = (was == _C) & (base == _T) | (was == _G) & (base == _A)
    converted = np.bincount(of_row[is_converted], minlength=len(bases))
    others = np.bincount(of_row, minlength=len(bases)) - converted
    least = np.maximum(np.maximum(_CONVERTED_SHARE * bases, 2 * others), _CONVERTED_TO_JUDGE)
    for number in np.flatnonzero(converted > least)[:1]:
        raise AllelicError(
            f"{alignments.sources[alignments.groups[number].file].file.name} looks "
            f"bisulfite-converted: {converted[number] / bases[number]:.0%} of its bases are C>T or "
            "G>A changes, which hide true SNVs; use a caller for methylation data"
        )
