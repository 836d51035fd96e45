"""Calling one shard: a pure function of the files, the models and the shard."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.candidates import find_candidates
from allelic.calling.discovery.loci import MARGIN, REACH, WIDEST_LOCUS
from allelic.calling.inference import Settings, block_size, infer, prepare
from allelic.calling.output.gvcf import reference_blocks
from allelic.calling.output.marginals import marginalise
from allelic.calling.output.piles import low_complexity_loci
from allelic.calling.output.records import write_records
from allelic.calling.output.sites import find_sites
from allelic.calling.output.statistics import Statistics, summarise
from allelic.calling.panel import check_size, place_panel
from allelic.files.panel import Panel
from allelic.files.vcf import bgzip
from allelic.jit.compiled import Array
from allelic.reads.alignments import Alignments
from allelic.reads.batch import load_batch
from allelic.reads.plan import plan_shards
from allelic.reads.spans import EVERYWHERE, clipped, contains, intersection, rounded_out


@dataclass(frozen=True)
class Job:
    alignments: Alignments
    models: Array
    settings: Settings
    snvs_only: bool = False
    compressed: bool = False


class Shard(NamedTuple):
    blocks: Array  # the spans to genotype, in whole blocks
    counted: Array  # the spans whose reads this shard counts
    shown: Array  # the spans whose records it writes
    panel: Panel | None


class Output(NamedTuple):
    text: bytes
    statistics: Statistics


def make_shards(job: Job, regions: Array | None, panel: Panel | None) -> list[Shard]:
    block, wanted = block_size(job.models), EVERYWHERE if regions is None else regions
    if panel is not None:
        check_size(panel, job.settings.ploidy.highest)
        wanted = intersection(wanted, rounded_out(panel.spans(), block))
    by_position = panel is not None or job.settings.gvcf
    # A locus belongs to the block in which it starts, which may be the one before a region's.
    covered = rounded_out(
        (wanted - np.array([0 if by_position else WIDEST_LOCUS, 0])).clip(0), block
    )
    shards = []
    for part in plan_shards(job.alignments, covered, block):
        start, end = int(part[0, 0]), int(part[-1, 1])
        if by_position:  # these records belong to positions, so they need the loci next door too
            blocks = rounded_out((part + np.array([-REACH, REACH])).clip(0), block)
            shown = clipped(wanted, start, end)
        else:
            blocks, shown = part, clipped(wanted, start, end + WIDEST_LOCUS)
        nearby = (
            None if panel is None else panel.between(blocks[0, 0] - MARGIN, blocks[-1, 1] + MARGIN)
        )
        shards.append(Shard(blocks, part, shown, nearby))
    return shards


def call_shard(job: Job, shard: Shard) -> Output:
    reference, models, settings = job.alignments.reference, job.models, job.settings
    batch = load_batch(job.alignments, shard.blocks, margin=MARGIN, counted=shard.counted)
    found = prepare(batch, settings)
    candidates = find_candidates(batch, found, models, settings.ploidy.highest)
    if shard.panel is None:
        inference = infer(batch, found, candidates, shard.blocks, models, settings)
        sites, others = find_sites(batch, inference, snvs_only=job.snvs_only), None
        if settings.gvcf:
            others = reference_blocks(
                batch, found, inference, sites, shard.shown, models, settings, reference
            )
    else:
        panel = place_panel(shard.panel, batch, reference)
        candidates = panel.added_to(candidates)
        inference = infer(
            batch, found, candidates, shard.blocks, models, settings, forced=panel.haplotypes
        )
        sites = panel.sites(inference)
        others = panel.unread(sites, shard.shown, reference, settings.ploidy)

    # Sites outside the regions are written too, then dropped: they have a say in the phase sets.
    sites.rows["low_complexity"] = low_complexity_loci(batch, inference)[sites.rows["locus"]]
    marginals = marginalise(inference, sites, len(models))
    shown = np.flatnonzero(contains(shard.shown, sites.rows["key"]))
    lines = write_records(sites, marginals, reference.contigs).take(shown)
    lines = lines if others is None else lines.merged_with(others)
    statistics = summarise(inference, sites, marginals, shown)
    text = lines.text.tobytes()
    return Output(
        bgzip(text) if job.compressed else text,
        statistics._replace(fates=batch.fates, records=len(lines.keys)),
    )
