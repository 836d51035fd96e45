"""The closing summary of ``call``."""

import numpy as np

from allelic.calling.model import SNV, TRANSITION, TRANSVERSION
from allelic.calling.output.statistics import Statistics
from allelic.jit.compiled import Array
from allelic.reads.fates import describe_reads
from allelic.reads.scan import GOOD_QUALITY

_QUALITY, _HOMOPOLYMER = GOOD_QUALITY + 10, 12


def ratio(above: int, below: int) -> str:
    return f"{above / below:.2f}" if below else "n/a"


def snv_spacing(models: Array) -> float:
    """Bases per SNV outside CpG, in the median sample."""
    rates = models["snv_rate"]
    return float(1 / np.median(2 * rates[..., TRANSVERSION] + rates[..., TRANSITION]))


def describe_run(models: Array, statistics: Statistics) -> str:
    def typical(values: Array) -> float:
        return float(np.median(values))

    balance = typical(models["allele_balance"][:, SNV])
    quality = -10 * np.log10(typical(models["base_error"][:, _QUALITY]))
    slips = typical(models["slip_error"][:, :, 0, _HOMOPOLYMER].sum(axis=1))
    whose = f"medians of {len(models):,} samples: " if len(models) > 1 else ""
    return (
        f"reads  {describe_reads(statistics.fates)}\n"
        f"calls  {statistics.records:,} records: {statistics.snvs:,} SNVs, "
        f"{statistics.indels:,} indels; "
        f"Ti/Tv {ratio(statistics.transitions, statistics.transversions)}; "
        f"het/hom {ratio(statistics.heterozygotes, statistics.homozygotes)}\n"
        f"model  {whose}{typical(models['depth']):,.1f}x; "
        f"an SNV per {snv_spacing(models):,.0f} bases outside CpG, "
        f"{typical(models['homozygous']):.0%} homozygous; "
        f"{1 / (1 + balance):.0%} REF reads in heterozygotes\n"
        f"       Q{_QUALITY} bases err as Q{quality:.0f}; "
        f"{slips:.1%} of reads slip in a run of {_HOMOPOLYMER} equal bases"
    )
