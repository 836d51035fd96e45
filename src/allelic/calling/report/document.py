"""The summary of ``call`` or ``join`` as JSON, which is also MultiQC's custom content."""

import json
from collections.abc import Sequence
from html import escape
from typing import Any

from allelic import __version__
from allelic.calling.checks.kinship import Relatives
from allelic.calling.checks.samples import Checks
from allelic.calling.discovery.loci import SNV
from allelic.calling.model.variation import Variations
from allelic.calling.model.whole import Model
from allelic.calling.output.filters import FLAGS
from allelic.calling.output.statistics import CARRIED, Statistics
from allelic.calling.report.summary import snv_spacing
from allelic.reads.fates import dropped_reads
from allelic.reads.records import Fate

_DIGITS = 4
_COUNT = {"format": "{:,.0f}"}
_MULTIQC_COLUMNS = {
    "contamination": {
        "title": "Contamination",
        "description": "The share of reads that are another individual's",
        "suffix": "%",
        "min": 0,
        "max": 10,
        "scale": "OrRd",
    },
    "sex": {"title": "Sex", "description": "As the depth of X and Y shows it"},
    "given_sex": {"title": "Given sex"},
    "relatives": {"title": "Relatives", "description": "Duplicates and close relatives in its run"},
    "depth": {"title": "Depth", "suffix": "x"},
    "snvs": {"title": "SNVs", **_COUNT},
    "indels": {"title": "Indels", **_COUNT},
    "heterozygous": {"title": "Heterozygous", **_COUNT},
}


def summary_json(model: Model, statistics: Statistics, checks: Checks) -> str:
    samples = [
        {
            **check._asdict(),
            **counts,
            "depth": library["depth"],
            "read_length": library["read_length"],
            "allele_balance": library["allele_balance"][SNV],
        }
        for check, counts, library in zip(
            checks.samples, _by_sample(model.variation, statistics), model.libraries, strict=True
        )
    ]
    shares = (check.tested_contamination for check in checks.samples)
    shown = [
        sample | {"contamination": None if share is None else 100 * share}
        for sample, share in zip(samples, shares, strict=True)
    ]
    reads = {"used": int(statistics.fates[Fate.USED]), "dropped": dropped_reads(statistics.fates)}
    content = {"allelic": __version__, "reads": reads}
    content |= _findings(statistics, samples, checks.relatives, checks.notes)
    return json.dumps(content | _for_multiqc(shown, checks.relatives), indent=1) + "\n"


def join_json(
    names: Sequence[str],
    variation: Variations,
    statistics: Statistics,
    relatives: Sequence[Relatives],
    notes: Sequence[str],
) -> str:
    """That of ``call``, less what needs reads."""
    samples = [
        {"name": name, **counts, "inbreeding": rates["inbreeding"]}
        for name, counts, rates in zip(
            names, _by_sample(variation, statistics), variation, strict=True
        )
    ]
    content = {"allelic": __version__} | _findings(statistics, samples, relatives, notes)
    return json.dumps(content | _for_multiqc(samples, relatives), indent=1) + "\n"


def _by_sample(variation: Variations, statistics: Statistics) -> list[dict[str, Any]]:
    return [
        {
            **dict(zip(CARRIED, carried, strict=True)),
            "bases_per_snv": snv_spacing(rates),
            "homozygous_share": rates["homozygous"],
        }
        for carried, rates in zip(
            statistics.carried_by(len(variation)).tolist(), variation, strict=True
        )
    ]


def _findings(
    statistics: Statistics,
    samples: list[dict[str, Any]],
    relatives: Sequence[Relatives],
    notes: Sequence[str],
) -> dict[str, Any]:
    filtered = zip(FLAGS, statistics.filtered.tolist(), strict=True)
    return {
        "records": statistics.records,
        "snvs": statistics.snvs,
        "indels": statistics.indels,
        "transitions": statistics.transitions,
        "transversions": statistics.transversions,
        "filtered": {name: count for name, count in filtered if count},
        "samples": [_rounded(sample) for sample in samples],
        "relatives": [_rounded(pair._asdict()) for pair in relatives],
        "notes": notes,
    }


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: round(value, _DIGITS) if isinstance(value, float) else value
        for name, value in values.items()
    }


def _for_multiqc(samples: list[dict[str, Any]], pairs: Sequence[Relatives]) -> dict[str, Any]:
    relatives: dict[str, list[str]] = {sample["name"]: [] for sample in samples}
    for one, other, _, relation in pairs:
        relatives[one].append(f"{other} ({relation})")
        relatives[other].append(f"{one} ({relation})")
    table = {}
    for sample in samples:
        row = sample | {"relatives": escape(", ".join(relatives[sample["name"]])) or None}  # HTML
        shown = {name: row[name] for name in _MULTIQC_COLUMNS if row.get(name) is not None}
        table[sample["name"]] = _rounded(shown)
    return {
        "id": "allelic",
        "section_name": "allelic",
        "description": "The checks on each sample that allelic made.",
        "plot_type": "table",
        "pconfig": {"id": "allelic_samples", "title": "allelic: samples"},
        "headers": _MULTIQC_COLUMNS,
        "data": table,
    }
