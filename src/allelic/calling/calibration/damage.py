"""The M-step for damage, such as oxidation's G to T and formalin's C to T.

It strikes one strand of a molecule. So a first mate shows it as it is and a second mate shows its
complement, whereas the sequencer misreads both mates alike. Unpaired reads cannot tell the two.
"""

import numpy as np

from allelic.calling.calibration.exposure import TRUSTED_MAPQ, Exposure
from allelic.calling.calibration.shrinkage import excess, over
from allelic.calling.calibration.tallies import Trust
from allelic.calling.model.damage import damage_cells
from allelic.calling.model.errors import Profiles
from allelic.jit.compiled import Array
from allelic.reads.batch import Batch
from allelic.reads.records import REVERSE, SECOND_MATE
from allelic.reads.scan import GOOD_QUALITY, SUBSTITUTE, Differences

_LEAST_Z = 3.0  # standard errors, in each mate; of twelve substitutions, none passes by chance
_SHAPE = 4, 4, 4, 4  # the base before, this one, the one after, and what it is read as


def fit_damage(
    profiles: Profiles, batch: Batch, found: Differences, exposure: Exposure, trust: Trust
) -> None:
    errors = _count(batch, found, trust, len(profiles))
    by_mate = exposure.by_mate[..., None, None] + 1
    bases = exposure.bases[:, GOOD_QUALITY:].sum(axis=1).reshape(-1, *_SHAPE[:3], 1)
    chances = bases.sum(axis=(1, 3))[:, None] * by_mate / by_mate.sum(axis=1, keepdims=True) + 1

    # Each mate's errors, less those of the other mate that the sequencer sees as the same.
    counts = errors.sum(axis=(2, 4))
    rates, variances = counts / chances, (counts + 1) / chances**2
    mirrored = np.s_[:, ::-1, ::-1, ::-1]
    surplus = rates - rates[mirrored]
    is_clear = (surplus > _LEAST_Z * np.sqrt(variances + variances[mirrored])).all(axis=1)
    damage, others = (
        each[:, None, :, None, :] for each in (surplus.mean(axis=1) * is_clear, rates.mean(axis=1))
    )
    by_context = excess(errors.sum(axis=1), bases * others, [over(1), over(3), over()])
    damage = damage * by_context
    profiles["damage"] = damage.reshape(profiles["damage"].shape)
    damaged, read = (each.sum(axis=(1, 2, 3, 4)) for each in (damage * bases, bases))
    profiles["damaged"] = damaged / (read + 1)


def _count(batch: Batch, found: Differences, trust: Trust, profiles: int) -> Array:
    """(profiles, mates, …) good bases that are wrong, on the strand of their molecule."""
    owners = np.arange(len(batch.reads)).repeat(np.diff(found.first))
    chosen = (found.rows["kind"] == SUBSTITUTE) & (found.rows["quality"] >= GOOD_QUALITY)
    chosen &= batch.reads["mapq"][owners] >= TRUSTED_MAPQ
    rows, reads = found.rows.compress(chosen), batch.reads.take(owners[chosen])
    is_second, places = reads["flag"] & SECOND_MATE != 0, rows["position"]
    flip = (reads["flag"] & REVERSE != 0) != is_second
    contexts, shown = damage_cells(batch.reference, places, rows["base"], flip)
    cells = (2 * reads["profile"] + is_second) * 256 + 4 * contexts + shown
    weights = trust.chances[trust.locus_at[places], reads["sample"]]
    return np.bincount(cells, weights, 512 * profiles).reshape(profiles, 2, *_SHAPE)
