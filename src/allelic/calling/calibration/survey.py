"""A larger sample of the reads than EM's, for what is too rare to show there, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from allelic.calling.discovery.candidates import find_candidates
from allelic.calling.inference import Design, Inference, infer, prepare, with_neighbours
from allelic.calling.model.whole import Model
from allelic.calling.priors.mutation_rate import LEAST_DEPTH, fit_mutability, tally_mutations
from allelic.genetics.families import Families
from allelic.reads.alignments import Alignments
from allelic.reads.batch import Batch
from allelic.reads.sample import sample_batch
from allelic.reads.spans import CONTIG_SHIFT, EVERYWHERE

_BASES_AT_ONCE, _LEAST_PER_SAMPLE = 24_000_000, 150_000  # as in EM's sample
_BASES_FOR_MUTATIONS = 1_500_000_000  # 17 Mb of a trio at 30x, where a cell line has ten
_GOLDEN = (5**0.5 - 1) / 2  # the fractions of its multiples are spread evenly
_Part = TypeVar("_Part")


def survey(
    alignments: Alignments, model: Model, design: Design, bases: int
) -> Iterator[tuple[Batch, Inference]]:
    """Genotype up to that many bases in all. The first few batches already span the genome."""
    for batch in _batches(alignments, bases):
        found = prepare(batch, design)
        candidates = find_candidates(batch, found, model, design.ploidy.highest)
        yield batch, infer(batch, found, candidates, EVERYWHERE, model, design)


def _batches(alignments: Alignments, bases: int) -> Iterator[Batch]:
    """A first sample shows where the reads lie, and so where to divide the genome."""
    at_once = min(max(_BASES_AT_ONCE, _LEAST_PER_SAMPLE * len(alignments.samples)), bases)
    per_file, parts = at_once // len(alignments.sources), round(bases / at_once)
    first = sample_batch(alignments, per_file)
    if parts == 1 or first.reads["length"].sum() < at_once / 2:
        yield first
        return
    starts = np.sort(first.keys_of(first.reads["start"]))
    cuts = np.unique(starts[len(starts) * np.arange(1, parts) // parts]).tolist()
    strata = list(pairwise([0, *cuts, len(alignments.reference.lengths) << CONTIG_SHIFT]))
    for stratum in spread_out(strata):
        yield sample_batch(alignments, per_file, within=stratum)


def spread_out(parts: Sequence[_Part]) -> list[_Part]:
    """In an order of which any beginning is spread over them all."""
    return [parts[index] for index in (np.arange(len(parts)) * _GOLDEN % 1).argsort()]


def with_mutability(
    families: Families, alignments: Alignments, model: Model, design: Design
) -> Families:
    """Fit the rate of new mutations, if any trio is deep enough to show it."""
    depths, trios = model.libraries["depth"], families.pedigree.sampled_trios()
    if not any(depths[list(trio)].min() > LEAST_DEPTH / 2 for trio in trios):
        return families
    design = replace(design, families=families)
    tallies = (
        tally_mutations(
            with_neighbours(each, batch, model, design),
            each.evidence.sizes,
            model.variation,
            families,
        )
        for batch, each in survey(alignments, model, design, _BASES_FOR_MUTATIONS)
    )
    return families._replace(mutability=fit_mutability(tallies))
