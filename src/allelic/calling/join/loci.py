"""From the gVCFs to the likelihoods of the loci in some spans, as ``call`` has them from reads."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.loci import MARGIN, MOST_ALLELES, Loci, find_loci
from allelic.calling.genotypes import Likelihoods, list_hypotheses
from allelic.calling.inference import most_haplotypes
from allelic.calling.join.alleles import Listed, WrongBaseError, list_alleles
from allelic.calling.join.cells import Cells, find_cells
from allelic.calling.join.haplotypes import gather_haplotypes
from allelic.calling.join.likelihoods import restore
from allelic.calling.join.sources import WINDOW, Cohort
from allelic.calling.likelihood.cells import Findings
from allelic.errors import AllelicError
from allelic.genetics.ploidy import Ploidy
from allelic.reads.batch import Batch, without_reads
from allelic.reads.spans import Spans, contains, merged, widened

CELLS_AT_ONCE = 1 << 15  # each takes about a kilobyte on its way to the output


class Restored(NamedTuple):
    """Some loci."""

    batch: Batch  # of no reads, for the reference under them
    listed: Listed
    cells: Cells
    likelihoods: Likelihoods
    findings: Findings


class Loaded(NamedTuple):
    parts: Iterator[Restored]
    unusable: int  # called ALT alleles that cannot be genotyped


def load_loci(cohort: Cohort, spans: Spans, ploidy: Ploidy | None) -> Loaded:
    """The loci that start in the spans. Without a ``ploidy``, each record has its own."""
    stored, samples = cohort.read(merged(widened(spans, MARGIN)).clip(0)), len(cohort.samples)
    is_record = ~stored.rows["is_block"]
    keys, ends = stored.rows["key"][is_record], stored.rows["end"][is_record]
    if len(keys) == 0:
        return Loaded(iter([]), 0)
    batch = without_reads(cohort.reference, np.column_stack([keys, ends]), samples)
    try:
        listed = list_alleles(stored, batch.positions_of(keys), batch.reference)
    except WrongBaseError as error:
        [row] = error.args
        name = cohort.sources[stored.first.searchsorted(row, "right") - 1].name
        raise AllelicError(
            f"REF at {cohort.place(stored.rows['key'][row])} in {name} differs from "
            f"{cohort.reference.name}: they are probably different builds"
        ) from None
    loci = find_loci(batch, listed.alleles, spans, WINDOW, MOST_ALLELES)
    step = max(CELLS_AT_ONCE // samples, 1)
    parts = (loci[first : first + step] for first in range(0, len(loci), step))
    owned = contains(spans, keys).repeat(stored.rows["alleles"][is_record])
    return Loaded(
        (_restored(cohort, batch, listed, part, ploidy) for part in parts),
        int(np.count_nonzero(listed.listings["is_lost"] & owned)),
    )


def _restored(
    cohort: Cohort, batch: Batch, listed: Listed, loci: Loci, ploidy: Ploidy | None
) -> Restored:
    cells = find_cells(listed, loci)
    stated = cells["ploidy"].astype(np.int64)
    copies = np.where(stated, stated, cohort.ploidy) if ploidy is None else ploidy.at(loci["key"])
    for number, sample in np.argwhere(stated % copies.clip(1))[:1].tolist():
        raise AllelicError(
            f"{cohort.sources[sample].name} has ploidy {stated[number, sample]} at "
            f"{cohort.place(loci['key'][number])}, which has no likelihoods for ploidy "
            f"{copies[number, sample]}; give the `ploidy` of its call, or call it again"
        )
    highest, of_locus = np.unique(copies.max(axis=1).clip(1), return_inverse=True)
    most = np.array([most_haplotypes(each) for each in highest.tolist()])[of_locus]
    haplotypes = gather_haplotypes(listed, batch.reference, loci, cells, most)
    hypotheses = list_hypotheses(loci, listed.alleles, haplotypes, copies)
    return Restored(batch, listed, cells, *restore(listed, hypotheses, cells))
