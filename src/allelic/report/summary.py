"""The closing summary of ``call``."""

import numpy as np

from allelic.calling.model import GOOD_QUALITY, SNV, TRANSITION, TRANSVERSION
from allelic.calling.output.statistics import Statistics
from allelic.compiled import Array
from allelic.reads.fates import describe_reads

_QUALITY, _HOMOPOLYMER = GOOD_QUALITY + 10, 12


def ratio(above: int, below: int) -> str:
    return f"{above / below:.2f}" if below else "n/a"


def describe_run(models: Array, statistics: Statistics) -> str:
    def typical(values: Array) -> float:
        return float(np.median(values))

    s = statistics
    snv_rate = typical(2 * models["snv_rate"][:, TRANSVERSION] + models["snv_rate"][:, TRANSITION])
    balance = typical(models["allele_balance"][:, SNV])
    slips = typical(models["slip_error"][:, :, 0, _HOMOPOLYMER].sum(axis=1))
    return (
        f"reads  {describe_reads(s.fates)}\n"
        f"calls  {s.records:,} records: {s.snvs:,} SNVs, {s.indels:,} indels; "
        f"Ti/Tv {ratio(s.transitions, s.transversions)}; "
        f"het/hom {ratio(s.heterozygotes, s.homozygotes)}\n"
        f"model  {f'medians of {len(models):,} samples: ' if len(models) > 1 else ''}"
        f"{typical(models['depth']):,.1f}x; an SNV per {1 / snv_rate:,.0f} bases outside CpG, "
        f"{typical(models['homozygous']):.0%} homozygous; "
        f"{1 / (1 + balance):.0%} reference reads in heterozygotes\n"
        f"       Q{_QUALITY} bases err as Q{-10 * np.log10(typical(models['base_error'][:, _QUALITY])):.0f}; "
        f"{slips:.1%} of reads slip in a run of {_HOMOPOLYMER} equal bases"
    )
