"""One site's genotype likelihoods, laid out for gene counting, with the scratch that it needs."""

from typing import NamedTuple

import numpy as np

from allelic.genetics.genotypes import MAX_PLOIDY, Floats, Ints, genotype_count
from allelic.jit.compiled import Array, helper

# Columns of Workspace.blocks. A block is the informative samples of one ploidy.
PLOIDY, START, END, GENOTYPES = range(4)


class Workspace(NamedTuple):
    repeats: Floats  # [samples]: how many samples each input row stands for; 1 unless changed
    rows: Array  # [samples]: the input row of each column below
    likelihoods: Floats  # [genotypes, samples], so that loops over samples vectorise
    weights: Floats  # [samples]: the repeats of each column
    marginals: Floats  # [samples]
    block_count: Ints  # [1]
    blocks: Ints  # [ploidies, 4], by rising ploidy
    sizes: Floats  # [ploidies]: the samples in each block
    priors: Floats  # [genotypes]
    genotype: Ints  # [ploidy]
    points: Floats  # [4, alleles + 1]


def new_workspace(samples: int, genotypes: int, alleles: int) -> Workspace:
    """Scratch for sites with up to this many samples, genotypes and alleles."""
    return Workspace(
        repeats=np.ones(samples),
        rows=np.empty(samples, np.uint32),
        likelihoods=np.empty((genotypes, samples)),
        weights=np.empty(samples),
        marginals=np.empty(samples),
        block_count=np.zeros(1, np.int64),
        blocks=np.zeros((MAX_PLOIDY, 4), np.int64),
        sizes=np.empty(MAX_PLOIDY),
        priors=np.empty(genotypes),
        genotype=np.zeros(MAX_PLOIDY, np.int64),
        points=np.empty((4, alleles + 1)),
    )


@helper
def load(likelihoods: Floats, ploidy: Ints, alleles: int, work: Workspace) -> None:
    """Copy the informative rows of [samples, genotypes] ``likelihoods``, in blocks."""
    highest = block = column = 0
    for row in range(len(ploidy)):
        highest = max(highest, ploidy[row])
    for copies in range(1, highest + 1):
        start, size, genotypes = column, 0.0, genotype_count(alleles, copies)
        for row in range(len(ploidy)):
            if ploidy[row] == copies and _is_informative(likelihoods[row], genotypes):
                work.rows[column], work.weights[column] = row, work.repeats[row]
                size, column = size + work.repeats[row], column + 1
        if column == start:
            continue
        rows = work.rows[start:column]
        for index in range(genotypes):
            out = work.likelihoods[index, start:column]
            for sample in range(len(rows)):
                out[sample] = likelihoods[rows[sample], index]
        work.blocks[block, PLOIDY], work.blocks[block, GENOTYPES] = copies, genotypes
        work.blocks[block, START], work.blocks[block, END] = start, column
        work.sizes[block] = size
        block += 1
    work.block_count[0] = block


@helper
def _is_informative(likelihoods: Floats, genotypes: int) -> bool:
    for index in range(1, genotypes):
        if likelihoods[index] != likelihoods[0]:
            return True
    return genotypes == 1
