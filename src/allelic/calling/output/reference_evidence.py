"""The likelihoods at every position, for a gVCF: the reference against copies of any other allele.

They are the model's. At a candidate they are its locus's own. Elsewhere no artefact has a say, so
they are those of a cell of reference reads, less the weight of the few that differ.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import ALLELE, Allele, Alleles, last_touched
from allelic.calling.discovery.haplotypes import Haplotypes, masks_of
from allelic.calling.discovery.loci import LOCUS, alleles_of
from allelic.calling.evidence.fragments import FRAGMENT, TOP_MAPQ, Evidence
from allelic.calling.genotypes import Likelihoods, genotypes_of, list_hypotheses
from allelic.calling.inference import Inference
from allelic.calling.likelihood.cells import weigh_genotypes
from allelic.calling.model.artefacts import Libraries, Library, temper
from allelic.calling.model.variation import UNSEEN
from allelic.calling.model.whole import Model
from allelic.calling.output.fields import PHRED, TOP_GQ, TOP_PL
from allelic.genetics.genotypes import first_genotype, next_genotype
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, helper, kernel

_DEPTHS = np.unique(np.r_[0:12, np.geomspace(12, 1024, 16).astype(int)])  # others are interpolated
_USUAL_QUALITY = 30


class Margins(NamedTuple):
    """By position, in Phred."""

    likelihoods: Array  # (positions, ploidy) the reference's lead over 1, 2, ... other copies
    posteriors: Array  # at a candidate, the chance that the reference is wrong


def reference_margins(inference: Inference, model: Model, ploidy: Array, depth: Array) -> Margins:
    """``depth`` counts the fragments that can be trusted. Where ``ploidy`` is 0, none is set."""
    highest = int(ploidy.max(initial=1))
    by_depth = np.zeros((highest + 1, _DEPTHS[-1] + 1, highest), np.int16)
    for copies in range(1, highest + 1):
        if copies in ploidy:
            by_depth[copies, :, :copies] = _of_reference_reads(model, copies)
    margins = Margins(
        np.empty((len(ploidy), highest), np.int16), np.full(len(ploidy), TOP_GQ, "i2")
    )
    _set_elsewhere(inference.candidates.seen, model.libraries, by_depth, ploidy, depth, margins)
    _set_at_loci(inference.likelihoods, inference.posteriors.probabilities, ploidy, margins)
    return margins


def _of_reference_reads(model: Model, ploidy: int) -> Array:
    """(depths, ploidy) the margins of well-mapped reads of the reference, on both strands."""
    loci, sizes = np.zeros(len(_DEPTHS), LOCUS), _DEPTHS[:, None]
    haplotypes = Haplotypes(np.tile([0, 1], len(loci)), 2 * np.arange(len(loci) + 1))
    loci["alleles"] = 1
    hypotheses = list_hypotheses(
        loci, np.zeros(1, ALLELE), haplotypes, np.full(sizes.shape, ploidy)
    )
    fragments = np.zeros(_DEPTHS[-1], FRAGMENT)
    fragments["mapq"], fragments["to_end"] = TOP_MAPQ, 255
    fragments["strands"][1::2] = 1
    misread = model.profiles["base_error"][:, _USUAL_QUALITY].max() / 3
    table, first = np.tile(np.array([1, misread], np.float32), len(fragments)), np.zeros_like(sizes)
    evidence = Evidence(fragments, table, first, sizes.copy(), first, np.ones(sizes.shape, "f4"), 0)
    logs = weigh_genotypes(hypotheses, evidence, model.libraries)[0].logs.reshape(len(loci), -1)
    phreds = np.minimum(-PHRED * logs[:, 1:], TOP_PL)
    return np.rint([np.interp(range(_DEPTHS[-1] + 1), _DEPTHS, each) for each in phreds.T]).T


@helper
def _lower(
    library: Library, allele: Allele, by_depth: Array, ploidy: int, depth: int, out: Array
) -> None:
    """Allow for an allele that errors explain: each copy of it would spare their weight."""
    others = min(max(depth - allele.reads, 0), len(by_depth) - 1)
    power = temper(library, others + allele.reads)
    for copies in range(1, ploidy + 1):
        spared = PHRED * power * (allele.weight + allele.reads * math.log(copies / ploidy))
        margin = by_depth[others, copies - 1] * power / temper(library, others) - spared
        out[copies - 1] = min(out[copies - 1], math.floor(max(margin, -TOP_PL) + 0.5))


@kernel
def _set_elsewhere(
    seen: Alleles, libraries: Libraries, by_depth: Array, ploidy: Array, depth: Array, out: Margins
) -> None:
    for position in range(len(ploidy)):
        reads = min(depth[position], by_depth.shape[1] - 1)
        for index in range(ploidy[position]):
            out.likelihoods[position, index] = by_depth[ploidy[position], reads, index]
    for index in range(len(seen)):
        allele = seen[index]
        for position in range(allele.position, last_touched(allele) + 1):
            # A deletion's reads have no base where it lies, so they are not in the depth there.
            reads = depth[position] + (allele.reads if position > allele.position else 0)
            copies, margins = ploidy[position], out.likelihoods[position]
            _lower(libraries[0], allele, by_depth[copies], copies, reads, margins)


@kernel
def _set_at_loci(likelihoods: Likelihoods, posteriors: Array, ploidy: Array, out: Margins) -> None:
    hypotheses, genotype = likelihoods.of, np.empty(MOST_PLOIDY, np.int64)
    best = np.empty(MOST_PLOIDY + 1)
    for number in range(len(hypotheses.loci)):
        locus, masks = hypotheses.loci[number], masks_of(hypotheses.haplotypes, number)
        alleles, part = alleles_of(hypotheses.alleles, locus), genotypes_of(hypotheses, number, 0)
        copies, weighed = hypotheses.ploidy[number, 0], 0
        for haplotype in range(len(masks)):
            weighed |= masks[haplotype]
        for position in range(locus.start, locus.end):
            here = 0
            for bit in range(len(alleles)):
                here |= int(alleles[bit].position <= position <= last_touched(alleles[bit])) << bit
            if not here & weighed or copies == 0 or ploidy[position] != copies:
                continue
            for others in range(copies + 1):
                best[others] = -math.inf
            wrong = 0.0
            first_genotype(genotype, copies)
            for at in range(part.start, part.stop):
                others = 0
                for copy in range(copies):
                    others += masks[genotype[copy]] & (here | UNSEEN) != 0
                best[others] = max(best[others], likelihoods.logs[at])
                wrong += posteriors[at] if others else 0.0
                next_genotype(genotype, copies)
            for others in range(1, copies + 1):
                margin = min(max(PHRED * (best[0] - best[others]), -TOP_PL), TOP_PL)
                out.likelihoods[position, others - 1] = math.floor(margin + 0.5)
            out.posteriors[position] = int(min(-PHRED * math.log(wrong + 1e-30), TOP_GQ) + 0.5)
