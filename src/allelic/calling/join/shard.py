"""Joining one shard: stored likelihoods go through the priors and the output of ``call``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from allelic.calling.checks.markers import find_markers
from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.loci import SNV, Loci
from allelic.calling.discovery.observations import OBSERVATION, Observations
from allelic.calling.evidence.fragments import FRAGMENT, Evidence
from allelic.calling.inference import Design, Inference, apply_priors
from allelic.calling.join.depths import Carried, add_depths
from allelic.calling.join.loci import Restored, load_loci
from allelic.calling.join.plan import Shard
from allelic.calling.join.sources import Cohort
from allelic.calling.model.variation import Variations
from allelic.calling.output import fields
from allelic.calling.output.fields import Shown, tabulate
from allelic.calling.output.filters import FLAGS, objections, verdicts
from allelic.calling.output.marginals import find_one_sided, marginalise
from allelic.calling.output.sites import find_sites
from allelic.calling.output.statistics import Statistics, summarise
from allelic.calling.priors.family import NO_CHILD, in_families
from allelic.files.records import Column, Field, Records
from allelic.genetics.families import Families
from allelic.genetics.ploidy import Ploidy
from allelic.jit.compiled import Array
from allelic.reads.spans import contains

_SEEMS_NEW = 0.9  # the chance that nothing is new, below which DNQ rounds to 1


@dataclass(frozen=True)
class Job:
    cohort: Cohort
    variation: Variations
    design: Design
    ploidy: Ploidy | None  # if it is not the gVCFs' own
    fields: tuple[Field, ...]
    snvs_only: bool
    render: Callable[[Records], Any]  # what a worker makes of its records


class Output(NamedTuple):
    rendered: list[Any]
    statistics: Statistics
    unusable: int


def join_shard(job: Job, shard: Shard) -> Output:
    rendered, statistics = [], Statistics()
    parts, unusable = load_loci(job.cohort, shard.spans, job.ploidy)
    for restored in parts:
        shown, carried = _judged(restored, infer_stored(restored, job), job.snvs_only)
        keys = shown.sites.labels.keys
        chosen = np.flatnonzero(contains(shard.shown, keys))
        records = _without_unknowns(
            tabulate(shown, job.fields, job.cohort.reference.contigs), carried
        )
        rendered.append(job.render(records.take(chosen[keys[chosen].argsort(kind="stable")])))
        counts = summarise(restored.likelihoods.of, shown, chosen)
        markers = find_markers(restored.likelihoods, restored.cells["depth"], shard.spans)
        statistics = statistics.plus(counts._replace(records=len(chosen), markers=markers))
    return Output(rendered, statistics, unusable)


def infer_stored(restored: Restored, job: Job) -> Inference:
    """That of a call in which no cell has a fragment, but each has its likelihoods."""
    listed, likelihoods = restored.listed, restored.likelihoods
    none, floats = np.zeros_like(likelihoods.of.ploidy), np.empty((0, 0), np.float32)
    posteriors, population = apply_priors(likelihoods, job.variation, job.design)
    descent = None
    if job.design.families:
        posteriors, descent = in_families(likelihoods, posteriors.priors, job.design.families)
        _withhold_doubtful(descent, likelihoods.of.loci, posteriors.calls, job.design.families)
    return Inference(
        Candidates(listed.alleles, listed.pool, none[:0, 0], listed.alleles, floats),
        Observations(np.empty(0, OBSERVATION), none[:0, 0], 0),
        Evidence(np.empty(0, FRAGMENT), floats.ravel(), none, none, none, floats, 0),
        likelihoods,
        restored.findings,
        posteriors,
        population,
        descent=descent,
    )


def _withhold_doubtful(descent: Array, loci: Loci, calls: Array, families: Families) -> None:
    """Around an indel, a child's new allele may be a parent's own, spelled in another way.

    Only their reads could tell, so it gets no DNQ.
    """
    for child, *parents in families.pedigree.sampled_trios():
        inherited = descent["inherited"][:, child]
        is_tangled = (loci["kind"] != SNV) & calls["best"][:, parents].any(axis=1)
        inherited[is_tangled & (inherited < _SEEMS_NEW)] = NO_CHILD


def _judged(restored: Restored, inference: Inference, snvs_only: bool) -> tuple[Shown, Carried]:
    loci, copies = restored.likelihoods.of.loci, restored.likelihoods.of.ploidy
    sites = find_sites(restored.batch, inference, snvs_only=snvs_only)
    ploidy = Ploidy(loci["key"], copies, np.zeros(copies.shape, np.bool_))
    marginals = marginalise(inference, sites, ploidy)
    carried = add_depths(restored.listed, loci, restored.cells, sites, marginals)
    find_one_sided(sites.rows, marginals, carried.stranded > 0)
    objected = objections(marginals.views)
    in_pile = np.bitwise_or.reduce(carried.flags, axis=1) & FLAGS["LowComplexity"] != 0
    flags = verdicts(marginals.views, objected, in_pile, requested=False)
    return Shown(sites, marginals, objected, flags, carried.shares), carried


def _without_unknowns(records: Records, carried: Carried) -> Records:
    """A block has no strands, and an earlier gVCF no MAPQ."""
    columns = dict(records.columns)
    for field in (fields.ADF, fields.ADR):
        columns[field] = fields.only(columns[field], carried.stranded)
    (values, sizes), has_mapq = columns[fields.MQ], carried.has_mapq
    columns[fields.MQ] = Column(values[has_mapq[sizes[:, 0] > 0]], sizes * has_mapq[:, None])
    return records._replace(columns=columns)
