"""A pool's haplotypes, seen from one site: each allele's fraction, and whether any is present."""

import numpy as np

from allelic.calling.discovery.haplotypes import masks_of
from allelic.calling.discovery.loci import alleles_of
from allelic.calling.genotypes import Hypotheses
from allelic.calling.output.marginals import Marginals, Scratch, map_haplotypes, new_scratch
from allelic.calling.output.sites import NO_ALLELE, NO_LOCUS, Sites
from allelic.calling.priors.pool import Pools
from allelic.jit.compiled import Array, kernel


def add_pools(hypotheses: Hypotheses, pools: Pools, sites: Sites, marginals: Marginals) -> None:
    """Set the pooled views' fractions, and let their minor alleles count as called."""
    first = pools.shares["locus"].searchsorted(np.arange(len(hypotheses.loci) + 1))
    # The commonest haplotype comes last, so that what explains it is the record's FILTER.
    by_fraction = np.lexsort((pools.shares["fraction"], pools.shares["locus"]))
    _add_pools(
        hypotheses, pools, first, by_fraction, sites.rows, sites.masks, new_scratch(), marginals
    )


@kernel
def _add_pools(
    hypotheses: Hypotheses,
    pools: Pools,
    first: Array,
    by_fraction: Array,
    sites: Array,
    site_masks: Array,
    scratch: Scratch,
    out: Marginals,
) -> None:
    for index in range(len(sites)):
        site, number = sites[index], sites[index].locus
        if number == NO_LOCUS:
            continue
        alleles = alleles_of(hypotheses.alleles, hypotheses.loci[number])
        map_haplotypes(site, site_masks, alleles, masks_of(hypotheses.haplotypes, number), scratch)
        for row in by_fraction[first[number] : first[number + 1]]:
            share = pools.shares[row]
            view, allele = out.views[index, share.sample], scratch.stand_in[share.haplotype]
            view.pooled, view.divided, view.kind = True, False, hypotheses.loci[number].kind
            if allele == NO_ALLELE:
                continue
            out.fractions[view.first_allele + allele] += share.fraction
            if allele == 0 or allele == site.other:
                continue
            view.absent *= pools.absent[row]
            if pools.absent[row] < 0.5:
                reads = out.depths[view.first_allele + allele]
                view.known = view.carrier = True
                view.attested |= reads[0] + reads[1] > 0
                view.present |= pools.masks[row]
                view.rejects &= site.rejected & ~view.present != 0
            elif not view.carrier:
                view.winner = pools.winners[row]
