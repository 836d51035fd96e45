"""The summary of ``call`` as JSON, which is also MultiQC's custom content."""

import json
from html import escape
from typing import Any

from allelic import __version__
from allelic.calling.checks.samples import Checks
from allelic.calling.discovery.loci import SNV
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
            **dict(zip(CARRIED, carried, strict=True)),
            "depth": library["depth"],
            "read_length": library["read_length"],
            "bases_per_snv": snv_spacing(variation),
            "homozygous_share": variation["homozygous"],
            "allele_balance": library["allele_balance"][SNV],
        }
        for check, carried, library, variation in zip(
            checks.samples,
            statistics.carried_by(len(checks.samples)).tolist(),
            model.libraries,
            model.variation,
            strict=True,
        )
    ]
    filtered = zip(FLAGS, statistics.filtered.tolist(), strict=True)
    content = {
        "allelic": __version__,
        "reads": {
            "used": int(statistics.fates[Fate.USED]),
            "dropped": dropped_reads(statistics.fates),
        },
        "records": statistics.records,
        "snvs": statistics.snvs,
        "indels": statistics.indels,
        "transitions": statistics.transitions,
        "transversions": statistics.transversions,
        "filtered": {name: count for name, count in filtered if count},
        "samples": [_rounded(sample) for sample in samples],
        "relatives": [_rounded(pair._asdict()) for pair in checks.relatives],
        "notes": checks.notes,
    }
    return json.dumps(content | _for_multiqc(samples, checks), indent=1) + "\n"


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: round(value, _DIGITS) if isinstance(value, float) else value
        for name, value in values.items()
    }


def _for_multiqc(samples: list[dict[str, Any]], checks: Checks) -> dict[str, Any]:
    relatives: dict[str, list[str]] = {sample["name"]: [] for sample in samples}
    for one, other, _, relation in checks.relatives:
        relatives[one].append(f"{other} ({relation})")
        relatives[other].append(f"{one} ({relation})")
    table = {}
    for sample, check in zip(samples, checks.samples, strict=True):
        share = check.tested_contamination
        row = sample | {
            "contamination": None if share is None else 100 * share,
            "relatives": escape(", ".join(relatives[sample["name"]])) or None,  # it takes HTML
        }
        shown = {name: row[name] for name in _MULTIQC_COLUMNS if row[name] is not None}
        table[sample["name"]] = _rounded(shown)
    return {
        "id": "allelic",
        "section_name": "allelic",
        "description": "The checks on each sample that allelic call made.",
        "plot_type": "table",
        "pconfig": {"id": "allelic_samples", "title": "allelic: samples"},
        "headers": _MULTIQC_COLUMNS,
        "data": table,
    }
