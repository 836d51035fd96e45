"""Each layer's kernels give what the documented model does."""

from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pysam
import pytest

from allelic.calling.calibration.errors import fit_errors
from allelic.calling.calibration.exposure import PLAIN_INDEL, measure_exposure
from allelic.calling.calibration.libraries import fit_artefacts, fit_true_loci
from allelic.calling.calibration.variation import fit_variation
from allelic.calling.discovery.candidates import find_candidates
from allelic.calling.discovery.loci import SNV
from allelic.calling.inference import infer, prepare
from allelic.calling.likelihood.cells import weigh_fractions
from allelic.calling.likelihood.phase import UNPHASED, link_loci, phase_gains
from allelic.calling.model.artefacts import EXPLANATIONS
from allelic.calling.model.variation import TYPICAL
from allelic.calling.model.whole import Model
from allelic.calling.priors.sample import each_alone
from allelic.calling.run import Options, start
from allelic.reads.batch import load_batch
from allelic.reads.spans import CONTIG_SHIFT, EVERYWHERE, POSITION_MASK
from allelic.simulate import INSTRUMENTS, simulate
from tests.calling import twin


class Seen(NamedTuple):
    job: object
    batch: object
    found: object
    inference: object

    def cells(self):
        sizes = self.inference.evidence.sizes
        return [
            (at, twin.cell_of(self.inference, *at)) for at in zip(*sizes.nonzero(), strict=True)
        ]

    def part(self, values, at):
        count = len(twin.genotypes(twin.cell_of(self.inference, *at)))
        return values[self.inference.likelihoods.of.first[at] :][:count]


@contextmanager
def inferred(case, ploidy=2):
    options = Options(
        reference=case.reference, ploidy=ploidy, sex=None, groups=None, population_prior=True,
        snvs_only=False, model=None,
    )  # fmt: skip
    with start([str(path) for path in case.bams], options) as run:
        job, batch = run.job, load_batch(run.job.alignments, EVERYWHERE)
        found = prepare(batch, job.design)
        candidates = find_candidates(batch, found, job.model, ploidy)
        yield Seen(
            job, batch, found, infer(batch, found, candidates, EVERYWHERE, job.model, job.design)
        )


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A small genome with every kind of allele and artefact that the simulator knows."""
    return simulate(
        tmp_path_factory.mktemp("awkward"), length=12_000, heterozygosity=0.006, indel_share=0.3,
        complex_share=0.15, paralogs=3, instrument=INSTRUMENTS["short"]._replace(motif_error=0.6),
    )  # fmt: skip


@pytest.mark.parametrize("ploidy", [1, 2, 4])
def test_genotype_likelihoods_and_own_priors(awkward, ploidy):
    with inferred(awkward, ploidy) as seen:
        model, inference, winners = seen.job.model, seen.inference, set()
        for at, cell in seen.cells()[:: 1 if ploidy < 4 else 5]:
            logs = np.array(
                [
                    twin.log_likelihood(model.libraries[0], cell, twin.fractions_of(cell, genotype))
                    for genotype in twin.genotypes(cell)
                ]
            )
            expected = (logs - logs.max()).clip(-500)
            assert seen.part(inference.likelihoods.logs, at).clip(-500) == pytest.approx(
                expected, abs=1e-4
            )
            joint = twin.own_priors(model.variation[0], cell) * np.exp(expected)
            posteriors = seen.part(inference.posteriors.probabilities, at)
            assert posteriors == pytest.approx(joint / joint.sum(), abs=1e-4)
            winners |= set(seen.part(inference.findings.winners, at).tolist())
    assert len({EXPLANATIONS[each].filter for each in winners}) >= 3


def test_the_likelihood_takes_any_fractions(awkward):
    rng = np.random.default_rng(1)
    with inferred(awkward) as seen:
        libraries, inference = seen.job.model.libraries, seen.inference
        for at, cell in seen.cells()[::3]:
            fractions = rng.dirichlet(np.ones(len(cell.haplotypes)), 3)
            fractions[0, -1] = 0
            logs, shares = weigh_fractions(
                inference.likelihoods.of, inference.evidence, libraries, at, fractions
            )
            expected = [twin.log_likelihood(libraries[0], cell, each) for each in fractions]
            assert logs == pytest.approx(expected, abs=1e-4)
            assert shares.sum(axis=1) == pytest.approx(1)


def test_cohort_priors(cohort):
    with inferred(cohort) as seen:
        variation, inference = seen.job.model.variation, seen.inference
        likelihoods, alone = inference.likelihoods, each_alone(inference.likelihoods, variation)
        for locus in range(0, len(likelihoods.of.loci), 6):
            cell, cells = (
                twin.cell_of(inference, locus, 0),
                [(locus, s) for s in range(len(variation))],
            )
            table = np.exp([seen.part(likelihoods.logs, at) for at in cells])
            first, informative = likelihoods.of.haplotypes.first, likelihoods.informative[locus]
            frequencies = inference.population.frequencies[first[locus] : first[locus + 1]]
            copies = twin.gene_counting_step(
                cell, table, frequencies, variation["inbreeding"].mean()
            )[1]
            assert copies[informative].mean(axis=0) / 2 == pytest.approx(frequencies, abs=0.01)

            expected = twin.cohort_priors(variation, cell, table, informative, frequencies)
            for at, priors in zip(cells, expected, strict=True):
                commoner = priors[1:].sum() / seen.part(alone.priors, at)[1:].sum()
                priors[0] *= 1 + likelihoods.paralogous[at] * (commoner - 1)
                assert seen.part(inference.posteriors.priors, at) == pytest.approx(
                    priors, rel=1e-3, abs=1e-12
                )


def test_phase_gains(awkward):
    with inferred(awkward) as seen:
        libraries, inference, linked = seen.job.model.libraries, seen.inference, 0
        calls = inference.posteriors.calls
        for guide in np.flatnonzero(calls["best"][:-1, 0] == 1):
            genotypes = np.full(calls.shape, UNPHASED, np.int32)
            genotypes[guide] = 1
            phases = link_loci(inference.likelihoods, inference.evidence, genotypes)
            gains = phase_gains(inference.likelihoods, inference.evidence, libraries, phases)
            neighbour, cell = (twin.cell_of(inference, guide + step, 0) for step in (0, 1))
            expected = [
                twin.phase_gain(libraries[0], cell, pair, neighbour, (0, 1))
                if pair[0] != pair[1]
                else 1
                for pair in twin.genotypes(cell)[1:]
            ]
            assert seen.part(gains, (guide + 1, 0))[1:] == pytest.approx(expected, rel=1e-4)
            linked += max(expected) > 100
    assert linked > 10


def test_the_m_steps(tmp_path):
    """Each estimate is its events over its exposure, once they outweigh the prior."""
    instrument = INSTRUMENTS["short"]._replace(optimism=2.0, motif_error=0.3)
    case = simulate(
        tmp_path, length=40_000, heterozygosity=0.01, indel_share=0, instrument=instrument
    )
    with inferred(case) as seen:
        last, inference, cells = seen.job.model, seen.inference, seen.cells()
        loci, model = inference.likelihoods.of.loci, Model.prior(*last[3:])
        exposure = measure_exposure(seen.batch, 1, seen.job.design.ploidy)
        expected = fit_artefacts(model.libraries, last.libraries, inference, exposure)
        fit_true_loci(model.libraries, inference, expected)
        fit_variation(model.variation, last.variation, inference, expected, exposure)
        fit_errors(
            model.profiles, last.profiles, seen.batch, seen.found, exposure, inference, expected
        )
        offsets = loci["key"] - seen.batch.positions_of(loci["key"])
    [library], [variation], [profile] = model.libraries, model.variation, model.profiles
    variant, homozygous = expected.variant[:, 0], expected.homozygous[:, 0]

    only_errors = {
        (key >> CONTIG_SHIFT, key & POSITION_MASK): chance
        for locus, offset, chance in zip(loci, offsets, expected.only_errors[:, 0], strict=True)
        for key in range(locus["start"] + offset, locus["end"] + offset)
    }
    with pysam.AlignmentFile(case.reads) as reads, pysam.FastaFile(case.reference) as fasta:
        bases, errors = twin.base_errors(reads, {"chr1": fasta.fetch("chr1")}, only_errors)
    qualities = [11, 25, 37]
    assert profile["base_error"][qualities] == pytest.approx(
        errors[qualities] / bases[qualities], rel=0.02
    )

    assert exposure.homozygous[0, PLAIN_INDEL] == pytest.approx(40_000, rel=0.01)
    snvs = sum(
        chance * len(cell.haplotypes[1 + twin.favouring(cell)[:, 1:].sum(axis=0).argmax()])
        for chance, (_, cell) in zip(variant, cells, strict=True)
    )
    assert exposure.homozygous[0, :PLAIN_INDEL] @ variation["snv_rate"] == pytest.approx(
        snvs, rel=0.04
    )
    blended = (homozygous.sum() + 10 * 0.38) / (variant.sum() + 10)
    assert variation["homozygous"] == pytest.approx(blended, rel=0.01)

    plain = [(at[0], cell) for at, cell in cells if cell.kind == SNV and len(cell.haplotypes) == 2]
    reads = sum((variant - homozygous)[at] * twin.favouring(cell).sum(axis=0) for at, cell in plain)
    assert library["allele_balance"][SNV] == pytest.approx(reads[1] / reads[0], rel=0.02)
    bins = np.zeros(6)
    for at, cell in plain:
        bins[twin.trait_bins(cell, 1)[0]] += variant[at]
    assert library["traits"][SNV, 0] == pytest.approx(bins / bins.sum(), abs=0.06)

    # The motif makes one strand err at 30%, which is the first of the explanations by strand.
    number = [each.filter for each in EXPLANATIONS].index("Strand")
    found = sum(
        inference.findings.cells["explanations"][at][number] * (1 - variant[at[0]])
        for at, cell in cells
        if cell.kind == SNV and twin.favouring(cell)[:, 1:].mean(axis=0).max() >= 0.15
    )
    typical = exposure.homozygous[0, :PLAIN_INDEL] @ TYPICAL["snv_rate"][0]
    possible = typical * exposure.artefacts[0, number] + 50
    assert found > 10
    assert library["artefact_rate"][SNV, number] == pytest.approx(found / possible, rel=0.1)
