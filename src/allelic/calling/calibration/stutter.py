"""The M-step for stutter. Most long repeats vary, so the reads of variants are counted too."""

import numpy as np

from allelic.calling.calibration.exposure import TRUSTED_MAPQ
from allelic.calling.calibration.shrinkage import BY_COPIES, Pooling, blend, excess, over, within
from allelic.calling.discovery.alleles import Alleles
from allelic.calling.discovery.haplotypes import masks_of
from allelic.calling.discovery.loci import IN_REPEAT, alleles_of
from allelic.calling.discovery.observations import FLANK, Observations
from allelic.calling.genotypes import Hypotheses, genotypes_of
from allelic.calling.inference import Inference
from allelic.calling.model.errors import USUAL_UNITS, Profile, Profiles, is_gap_prone
from allelic.calling.model.variation import growth_of
from allelic.calling.repeats import COPIES, SIZES
from allelic.genetics.genotypes import first_genotype, next_genotype
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, helper, kernel
from allelic.reads.records import Reads
from allelic.reads.scan import SUBSTITUTE

PSEUDO_GAP_BASES = 20.0  # the weight of the prior length of gaps: about a dozen of them
_DEEP_ENOUGH = 60  # a deeper repeat weighs no more, or one true indel would set its class's stutter
_USUAL_CEILING = 0.2  # of the gains or losses in a repeat, unless repeats of its length show more
_UNLIKELY = 0.01  # a genotype with a lower posterior is not worth counting


def _by_size(width: float) -> Pooling:
    """Pool gains with losses, and repeats of any period that are about as mutable."""
    pool = within(width, np.log(SIZES.ravel()))

    def pooled(counts: Array) -> Array:
        by_class = counts.sum(axis=1).reshape(len(counts), -1)
        return pool(by_class).reshape(-1, 1, *SIZES.shape)

    return pooled


def _either_way(pool: Pooling) -> Pooling:
    return lambda counts: pool(counts.sum(axis=1, keepdims=True))


_BROADLY = [over(1, 2, 3), over(2, 3), _by_size(0.3), _by_size(0.15), over(1, 3)]
_FINELY = [_either_way(BY_COPIES[1]), *BY_COPIES[1:]]
# The weight of the step before, in events. A long repeat's are many, and all of one rate; tuned.
_PSEUDO_BROADLY, _PSEUDO_FINELY = 10.0, 30.0


def count_at_variants(last: Profiles, reads: Reads, inference: Inference, errors: Array) -> None:
    """Add to the TALLY rows the reads that span a repeat whose genotype is not the reference's."""
    hypotheses, chances = inference.likelihoods.of, inference.posteriors.probabilities
    _count(last, reads, hypotheses, chances, inference.observations, errors)


def fit_stutter(profiles: Profiles, errors: Array, repeats: int) -> None:
    depths = errors["spanning"].sum(axis=(1, 2)) / max(repeats, 1)
    weights = (_DEEP_ENOUGH / depths.clip(_DEEP_ENOUGH))[:, None, None, None]
    seen, spanning = weights * errors["stutters"], weights * errors["spanning"][:, None]
    rates = profiles["stutter"]
    rates *= excess(seen, rates * spanning, _BROADLY, _PSEUDO_BROADLY)
    # Short repeats set those factors, which in noisy reads would take long ones past certainty.
    rates.clip(max=_USUAL_CEILING, out=rates)
    rates *= excess(seen, rates * spanning, _FINELY, _PSEUDO_FINELY)
    extra = errors["stuttered_units"] - errors["stutters"].sum(axis=(1, 2, 3))
    profiles["stutter_extension"] = blend(
        profiles["stutter_extension"], extra, errors["stuttered_units"], PSEUDO_GAP_BASES
    )


@helper
def _longest_repeat(alleles: Alleles) -> tuple[int, int]:
    """The period and copies of the repeat to which a locus's stutter is put down."""
    period = copies = 0
    for bit in range(len(alleles)):
        allele = alleles[bit]
        if allele.kind != SUBSTITUTE and allele.context * allele.copies > period * copies:
            period, copies = allele.context, allele.copies
    return period, copies


@helper
def _chance(profile: Profile, period: int, copies: int, change: int) -> float:
    """That a read of so many copies is longer by ``change`` bases."""
    rates, units = profile.stutter[:, period - 1, copies], abs(change) // period
    if change % period or units > USUAL_UNITS:
        return 0.0
    if units == 0:
        return float(max(1 - rates[0] - rates[1], 0.0))
    extension = profile.stutter_extension
    return float(rates[int(change < 0)] * (1 - extension) * extension ** float(units - 1))


@helper
def _add_read(
    profile: Profile, repeat: tuple[int, int], growths: Array, shown: int, weight: float, tally: Row
) -> None:
    """Share a read among the genotype's haplotypes, which are longer by their ``growths``."""
    (period, in_reference), total = repeat, 1e-30
    for is_counting in range(2):
        for growth in growths:
            copies = min(max(in_reference + growth // period, 0), COPIES - 1)
            chance = _chance(profile, period, copies, shown - growth)
            if is_counting:
                share, units = weight * chance / total, abs(shown - growth) // period
                tally.spanning[period - 1, copies] += share
                tally.stutters[int(shown < growth), period - 1, copies] += share * (units > 0)
                tally.stuttered_units += share * units
            else:
                total += chance


@kernel
def _count(
    last: Profiles,
    reads: Reads,
    hypotheses: Hypotheses,
    chances: Array,
    observations: Observations,
    errors: Array,
) -> None:
    genotype, growths = np.empty(MOST_PLOIDY, np.int64), np.empty(MOST_PLOIDY, np.int64)
    samples = hypotheses.ploidy.shape[1]
    for cell in range(len(hypotheses.loci) * samples):
        number, sample = cell // samples, cell % samples
        locus, ploidy = hypotheses.loci[number], hypotheses.ploidy[number, sample]
        if locus.kind != IN_REPEAT or ploidy < 2:  # a haploid may be a mixture of lengths
            continue
        alleles = alleles_of(hypotheses.alleles, locus)
        masks, repeat = masks_of(hypotheses.haplotypes, number), _longest_repeat(alleles)
        part, width = genotypes_of(hypotheses, number, sample), locus.end - locus.start + 2 * FLANK
        first_genotype(genotype, ploidy)
        for at in range(part.start + 1, part.stop):
            next_genotype(genotype, ploidy)
            if chances[at] < _UNLIKELY:
                continue
            for copy in range(ploidy):
                growths[copy] = growth_of(alleles, masks[genotype[copy]])
            for index in range(observations.first[cell], observations.first[cell + 1]):
                row = observations.rows[index]
                read = reads[row.read]
                profile, shown = last[read.profile], row.last - row.first - width
                # Noisy reads have gaps in the flanks too, and enough stutter elsewhere to fit.
                is_usable = read.mapq >= TRUSTED_MAPQ and not is_gap_prone(profile)
                if is_usable and row.end - row.start == width:
                    tally = errors[read.profile]
                    _add_read(profile, repeat, growths[:ploidy], shown, chances[at], tally)
