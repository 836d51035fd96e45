"""Calling one shard: a pure function of the files, the models and the shard."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from allelic.calling.checks.markers import find_markers
from allelic.calling.discovery.candidates import find_candidates
from allelic.calling.discovery.loci import MARGIN, REACH, WIDEST_LOCUS
from allelic.calling.inference import Design, Inference, block_size, infer, prepare, with_neighbours
from allelic.calling.model.whole import Model
from allelic.calling.output.consensus import Edit, consensus_edits
from allelic.calling.output.fields import Shown, tabulate
from allelic.calling.output.filters import objections, verdicts
from allelic.calling.output.gvcf import Called, as_gvcf
from allelic.calling.output.low_complexity import low_complexity_loci
from allelic.calling.output.marginals import marginalise
from allelic.calling.output.phase_sets import Joiner, left_open
from allelic.calling.output.pools import add_pools
from allelic.calling.output.sites import Sites, find_sites
from allelic.calling.output.statistics import Statistics, pool_coverage, summarise
from allelic.calling.output.track import Track, track_of
from allelic.calling.output.weak_alleles import infer_weak
from allelic.calling.panel import check_size, place_panel
from allelic.files.panel import Panel
from allelic.files.record_text import record_text
from allelic.files.records import Field, Records
from allelic.jit.compiled import Array
from allelic.reads.alignments import Alignments
from allelic.reads.batch import Batch, load_batch
from allelic.reads.plan import plan_shards
from allelic.reads.spans import EVERYWHERE, Spans, clipped, contains, intersection, rounded_out


@dataclass(frozen=True)
class Job:
    alignments: Alignments
    model: Model
    design: Design
    fields: tuple[Field, ...]
    snvs_only: bool = False
    consensus: bool = False
    track: bool = False
    render: Callable[[Records], Any] = record_text  # what a worker makes of its shard's records
    leaves_sets_open: bool = False  # for ``with_joined_sets``, which then renders the records


class Shard(NamedTuple):
    blocks: Array  # the spans to genotype, in whole blocks
    counted: Array  # the spans whose reads this shard counts
    shown: Array  # the spans whose records it writes
    panel: Panel | None


class Output(NamedTuple):
    rendered: Any
    statistics: Statistics
    consensus: list[list[Edit]]
    track: Track | None


def make_shards(job: Job, regions: Spans | None, panel: Panel | None) -> list[Shard]:
    block, wanted = block_size(job.model), EVERYWHERE if regions is None else regions
    if panel is not None:
        check_size(panel, job.design.ploidy.highest)
        wanted = intersection(wanted, rounded_out(panel.spans(), block))
    by_position = panel is not None or job.design.gvcf or job.consensus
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
    reference, model, design = job.alignments.reference, job.model, job.design
    batch = load_batch(job.alignments, shard.blocks, margin=MARGIN, counted=shard.counted)
    found = prepare(batch, design)
    candidates = find_candidates(batch, found, model, design.ploidy.highest)
    panel = None if shard.panel is None else place_panel(shard.panel, batch, reference)
    candidates = panel.added_to(candidates) if panel else candidates
    forced = panel.haplotypes if panel else None
    inference = infer(batch, found, candidates, shard.blocks, model, design, forced=forced)
    inference = with_neighbours(inference, batch, model, design)

    # Sites outside the regions are made too, then dropped: they have a say in the phase sets.
    sites = (
        panel.sites(inference) if panel else find_sites(batch, inference, snvs_only=job.snvs_only)
    )
    shown, keys = _judged(batch, inference, sites, job), sites.labels.keys
    records = tabulate(shown, job.fields, reference.contigs)
    chosen = np.flatnonzero(contains(shard.shown, keys))
    statistics = summarise(inference.likelihoods.of, shown, chosen)
    if design.ploidy.pooled.any():
        covered = pool_coverage(batch, candidates.coverage, shard.counted, design.ploidy)
        statistics = statistics._replace(pool_coverage=covered)
    edits, track = [], None
    if job.consensus:
        edits = consensus_edits(batch, found, inference, shown, shard.shown, design.ploidy)
    if job.track:
        lengths, primers = reference.lengths, design.primers
        track = track_of(batch, candidates.coverage, shown, chosen, shard.counted, lengths, primers)
    if design.gvcf:
        weak = infer_weak(batch, found, inference, sites, shard.blocks, model, design)
        called = Called(inference, sites, records)
        records, keys = as_gvcf(batch, called, weak, shard.shown, model, design, reference.contigs)
        chosen = np.flatnonzero(contains(shard.shown, keys))
    chosen = chosen[keys[chosen].argsort(kind="stable")]
    records = records.take(chosen)
    evidence = inference.evidence
    markers = find_markers(inference.likelihoods, evidence.sizes, shard.counted, evidence)
    statistics = statistics._replace(fates=batch.fates, records=records.size, markers=markers)
    if job.leaves_sets_open:
        part = left_open(records, keys[chosen], batch, inference, shown, shard.counted)
        return Output(part, statistics, edits, track)
    return Output(job.render(records), statistics, edits, track)


def with_joined_sets(job: Job, outputs: Iterable[Output]) -> Iterator[Output]:
    """A shard's phase sets are settled once the next has had its say."""
    joiner = Joiner()
    for done, following in pairwise(chain([None], outputs, [None])):
        joiner.link(following.rendered if following else None)
        if done:
            yield done._replace(rendered=job.render(joiner.renamed(done.rendered)))


def _judged(batch: Batch, inference: Inference, sites: Sites, job: Job) -> Shown:
    marginals = marginalise(inference, sites, job.design.ploidy, lone_sets=job.leaves_sets_open)
    if inference.pools:
        add_pools(inference.likelihoods.of, inference.pools, sites, marginals)
    objected = objections(marginals.views)
    starts, samples = inference.likelihoods.of.loci["start"], np.arange(len(batch.first_read) - 1)
    shares = np.vstack([batch.shares_at(samples, starts[:, None]), np.ones(len(samples))])
    in_pile = low_complexity_loci(batch, inference.likelihoods.of.loci, inference.observations)
    flags = verdicts(
        marginals.views, objected, in_pile[sites.rows["locus"]], requested=sites.requested
    )
    return Shown(sites, marginals, objected, flags, shares[sites.rows["locus"]])
