"""Simulates a tumour and its normal."""

from pathlib import Path

import numpy as np

from allelic.errors import UsageError
from allelic.files.output import StrPath
from allelic.jit.compiled import Array
from allelic.simulate.case import (
    Case,
    targets_of,
    write_bam,
    write_bed,
    write_reference,
    write_truth,
)
from allelic.simulate.genome import Genome, random_genome
from allelic.simulate.instruments import INSTRUMENTS
from allelic.simulate.sequencer import Source, sequence, shotgun
from allelic.simulate.variation import Cohort, apart, as_edits, random_cohort, random_sites

_HEALTHY, _STRANGER, _CLONE, _SUBCLONE = range(4)
_CONTIGS = 3
_SUBCLONE_CELLS, _SUBCLONE_MUTATIONS, _INDEL_SHARE = 0.4, 0.3, 0.15


def simulate_tumour(
    folder: StrPath,
    *,
    length: int = 150_000,
    depth: float = 60.0,
    normal_depth: float = 30.0,
    mutations: int = 150,
    purity: float = 0.6,
    tumour_in_normal: float = 0.0,
    contamination: float = 0.0,
    deamination: float = 0.0,
    seed: int = 1,
) -> Case:
    """Write ``tumour.bam`` and ``normal.bam``, with the mutations as the case's truth.

    Some mutations are only in a subclone. On the last of three contigs, the tumour has two copies
    of one chromosome and none of the other. ``germline.vcf.gz`` has the inherited variants.
    """
    if not all(0 <= share <= 1 for share in (purity, tumour_in_normal, contamination, deamination)):
        raise UsageError("purity, tumour in the normal, contamination and damage lie from 0 to 1")
    case, rng = Case(Path(folder)), np.random.default_rng(seed)
    if case.reference.exists():
        raise UsageError(f"{folder} already holds a case; name another folder")
    genome = random_genome(rng, length, _CONTIGS)
    cells, is_new = _cells(rng, genome, mutations)

    case.folder.mkdir(parents=True, exist_ok=True)
    write_reference(case.reference, genome)
    write_bed(case.confident, genome, targets_of(genome, 0))
    inherited, acquired = cells.genotypes[:, [_HEALTHY]], cells.genotypes[:, [_SUBCLONE]]
    write_truth(case.germline, genome, cells._replace(genotypes=inherited), ["normal"])
    acquired = acquired * is_new[:, None, None]
    write_truth(case.truth, genome, cells._replace(genotypes=acquired), ["tumour"])

    edits = as_edits(cells.sites)
    for path, reads, malignant, strange, damage in (
        (case.tumour, depth, purity, contamination, deamination),
        (case.normal, normal_depth, tumour_in_normal, 0.0, 0.0),
    ):
        machine = INSTRUMENTS["short"]._replace(deamination=damage)
        own = [1 - malignant, 0, malignant * (1 - _SUBCLONE_CELLS), malignant * _SUBCLONE_CELLS]
        shares = np.array(own) * (1 - strange) + strange * (np.arange(4) == _STRANGER)
        fragments = shotgun(rng, genome, machine, reads)
        origins = rng.choice(len(shares), len(fragments), p=shares)
        sources = [
            Source(edits, cells.genotypes[:, cell], fragments[origins == cell])
            for cell in range(len(shares))
        ]
        write_bam(path, genome, path.stem, sequence(rng, genome, sources, machine))
    return case


def _cells(rng: np.random.Generator, genome: Genome, mutations: int) -> tuple[Cohort, Array]:
    """The genotypes of the four kinds of cell, and which sites are mutations."""
    people = random_cohort(
        rng,
        genome,
        population=np.zeros(2, np.int64),
        ploidy=2,
        heterozygosity=2e-3,
        indel_share=_INDEL_SHARE,
        complex_share=0.0,
        inbreeding=0.0,
        fst=0.0,
    )
    old = {site: row for row, site in enumerate(people.sites)}
    new = [
        site._replace(alleles=site.alleles[:2])
        for site in random_sites(rng, genome, mutations, _INDEL_SHARE)
    ]
    sites = list(apart(genome, sorted({*old, *new})))
    rows = np.array([old.get(site, -1) for site in sites])
    is_new, genotypes = rows < 0, np.zeros((len(sites), 4, 2), np.uint8)
    genotypes[~is_new] = people.genotypes[rows[~is_new]][:, [0, 1, 0, 0]]
    is_lost = genome.contig_of(np.array([site.position for site in sites])) == _CONTIGS - 1
    genotypes[is_lost, _CLONE:, 1] = genotypes[is_lost, _CLONE:, 0]
    genotypes[is_new, _SUBCLONE, 0] = 1
    genotypes[is_new, _CLONE, 0] = rng.random(is_new.sum()) > _SUBCLONE_MUTATIONS
    return Cohort(sites, np.where(is_new, 0, people.frequencies[rows]), genotypes), is_new
