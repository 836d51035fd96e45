"""Phase sets that run on from block to block, as long reads let them.

Each block is phased alone, wherever it is called. It also says which chromosome each read seems to
come from, and the reads that two blocks share then join their sets, in order along the genome.
"""

from collections import ChainMap
from typing import Any, NamedTuple

import numpy as np

from allelic.calling.inference import Inference, phase_calls
from allelic.calling.likelihood.phase import LEAST_LINK, UNPHASED, link_odds
from allelic.calling.model.whole import Model
from allelic.calling.output.fields import GT, PS, Shown
from allelic.files.records import Column, Records
from allelic.files.text import MISSING
from allelic.jit.compiled import Array, in_numpy, row_type
from allelic.reads.batch import Batch
from allelic.reads.records import mixed
from allelic.reads.spans import POSITION_MASK, Keys, Spans, contains

_LONG_READ = 1000  # bases; shorter reads seldom reach from one block's heterozygote to the next's
_BY_DESCENT = 1  # the PS of the set that a pedigree phases

_Name = tuple[int, int]  # of a set: its sample, and its contig's key plus its PS
_LEANING = row_type(
    block="i8",
    read="i8",  # a hash that is the same in any batch
    sample="i8",
    set="i8",
    odds="f8",  # that the read comes from the set's first chromosome
)


class OpenRecords(NamedTuple):
    """A shard's records, in which every sure heterozygote has a set, if only one of its own."""

    records: Records
    keys: Keys
    lone: set[_Name]
    leanings: Array  # _LEANING rows of the shard's own blocks, in order


def has_long_reads(model: Model) -> bool:
    return bool(model.libraries["read_length"].max() >= _LONG_READ)


def left_open(
    records: Records, keys: Keys, batch: Batch, inference: Inference, shown: Shown, own: Spans
) -> OpenRecords:
    loci, phases = inference.likelihoods.of.loci, phase_calls(inference)
    site, sample = np.nonzero(shown.views["phase_set"] > _BY_DESCENT)
    sets = (shown.sites.labels.keys[site] & ~POSITION_MASK) + shown.views["phase_set"][site, sample]
    names, sizes = np.unique(np.c_[sample, sets], axis=0, return_counts=True)
    named = np.zeros((len(loci) + 1, phases.cells.shape[1]), np.int64)  # the last is for UNPHASED
    named[phases.cells["set"][shown.sites.rows["locus"][site], sample], sample] = sets

    fragments = np.flatnonzero(phases.sets != UNPHASED)
    read_of = np.empty(len(phases.sets), np.int32)
    read_of[inference.observations.rows["fragment"]] = inference.observations.rows["read"]
    reads, first = batch.reads[read_of[fragments]], phases.sets[fragments]
    leanings = np.empty(len(reads), _LEANING)
    leanings["block"], leanings["odds"] = loci["block"][first], phases.odds[fragments]
    leanings["sample"], leanings["set"] = reads["sample"], named[first, reads["sample"]]
    digests: Any = reads["fragment"]
    for part in (reads["sample"], batch.keys_of(reads["start"])):
        digests = in_numpy(mixed)(digests, part)  # type: ignore[arg-type]
    leanings["read"] = digests
    leanings = leanings[(leanings["set"] > 0) & contains(own, loci["key"][first])]
    leanings.sort(order=["block", "read"])
    return OpenRecords(records, keys, set(map(tuple, names[sizes == 1].tolist())), leanings)


class Joiner:
    def __init__(self) -> None:
        self._last_block = np.empty(0, _LEANING)
        # For each set that has a link, the first set of its run and whether it is swapped against
        # that. A shard's records may be of the blocks on either side, so three shards' are kept.
        self._runs: ChainMap[_Name, tuple[int, bool]] = ChainMap()

    def link(self, part: OpenRecords | None) -> None:
        """Take the next shard, if there is one."""
        self._runs = ChainMap({}, *self._runs.maps[:2])
        if part is not None and len(part.leanings):
            starts = np.flatnonzero(np.diff(part.leanings["block"])) + 1
            for block in np.split(part.leanings, starts):
                self._link(self._last_block, block)
                self._last_block = block

    def _link(self, before: Array, after: Array) -> None:
        """Join each set of a block to that of the block before which the reads tie it to best."""
        before = before[before["block"] == after["block"][0] - 1]
        _, left, right = np.intersect1d(before["read"], after["read"], return_indices=True)
        before, after = before[left], after[right]
        pairs, pair = np.unique(
            np.c_[after["sample"], after["set"], before["set"]], axis=0, return_inverse=True
        )
        links = np.bincount(
            pair.ravel(), np.log(in_numpy(link_odds)(before["odds"], after["odds"]))
        )
        for at in np.argsort(-abs(links), kind="stable")[: (abs(links) > LEAST_LINK).sum()]:
            sample, later, earlier = pairs[at].tolist()
            if (sample, later) not in self._runs:
                first, swapped = self._runs.setdefault((sample, earlier), (earlier, False))
                self._runs[sample, later] = first, swapped != (links[at] < 0)

    def renamed(self, part: OpenRecords) -> Records:
        """The records of the shard before the last that was linked, with their final sets."""
        genotypes, sets = part.records.column(GT), part.records.column(PS)
        record, sample = np.nonzero(sets.sizes)
        cells = np.flatnonzero(sets.values > _BY_DESCENT)
        record, sample = record[cells], sample[cells]
        own = (part.keys[record] & ~POSITION_MASK) + sets.values[cells]
        names = list(zip(sample.tolist(), own.tolist(), strict=True))
        runs = {  # 0 stands for no set
            name: self._runs.get(name, (0 if name in part.lone else name[1], False))
            for name in set(names)
        }
        first, swapped = np.array([runs[name] for name in names], np.int64).reshape(-1, 2).T

        # Only diploid heterozygotes are phased by reads.
        ends = genotypes.sizes.cumsum().reshape(genotypes.sizes.shape)[record, sample]
        alleles, positions = genotypes.values.copy(), sets.values.copy()
        places = ends[:, None] - [2, 1]
        pairs = np.where(swapped[:, None], alleles[places[:, ::-1]], alleles[places])
        alleles[places] = np.where(first[:, None], pairs, np.sort(pairs) & ~1)
        positions[cells] = np.where(first, first & POSITION_MASK, MISSING)
        columns = {GT: Column(alleles, genotypes.sizes), PS: Column(positions, sets.sizes)}
        return part.records._replace(columns={**part.records.columns, **columns})
