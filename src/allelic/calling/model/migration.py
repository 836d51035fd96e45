"""Saved models of earlier format versions, brought up to the present one."""

from typing import Any

import numpy as np

from allelic.calling.model.artefacts import CLEAN, EXPLANATIONS, LIBRARY
from allelic.calling.model.errors import ERRORS
from allelic.calling.model.variation import TYPICAL

_ERRORS_1 = "poor_bases", "base_error", "substitution", "gap_error", "gap_extension"
_EXPLANATIONS_1 = (
    "genotype alone",
    "a trace in any reads",
    "a minority of any reads",
    "errors on the forward strand",
    "errors on the reverse strand",
    "errors near read ends",
    "a few paralogous reads",
    "a paralog",
)
_COMMON_REPEATS = np.s_[:2, 4:20]  # the periods and copies that hold nearly all indels in repeats


def migrated(sample: dict[str, Any], version: int) -> dict[str, Any]:
    for step in (_from_version_1, _from_version_2)[version - 1 :]:
        sample = step(sample)
    return sample


def _from_version_2(sample: dict[str, Any]) -> dict[str, Any]:
    """Version 2 counted damage among the sequencer's errors, and knew no contamination."""
    added = {name: ERRORS.declared[name].prior for name in ("damage", "damaged", "run_scatter")}
    return sample | {
        "contamination": LIBRARY.declared["contamination"].prior,
        "read_groups": [profile | added for profile in sample["read_groups"]],
    }


def _from_version_1(sample: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one error profile, and counted artefacts against the sample's own variants."""
    sample, typical = dict(sample), TYPICAL[0]
    profile = {name: sample.pop(name) for name in _ERRORS_1}
    profile["stutter"] = sample.pop("slip_error")
    profile["stutter_extension"] = sample.pop("slip_extension")
    # The first matters only between profiles, and the others are factors of 1.
    for name in ("mismatches", "run_context", "run_extension"):
        profile[name] = ERRORS.declared[name].prior

    def against_typical(name: str, part: Any) -> float:
        return float(np.mean((np.array(sample[name], float) / typical[name])[part]))

    richness = [
        against_typical("snv_rate", np.s_[:2]),
        against_typical("indel_rate", ()),
        against_typical("repeat_rate", _COMMON_REPEATS),
    ]
    rates, names = LIBRARY.priors(1)["artefact_rate"][0], [each.name for each in EXPLANATIONS]
    odds = np.array(sample.pop("artefact_odds"), float)
    rates[:, [names.index(name) for name in _EXPLANATIONS_1]] = odds * np.c_[richness]
    rates[:, CLEAN] = 1
    return sample | {
        "artefact_rate": rates.clip(*LIBRARY.declared["artefact_rate"][1:]),
        "complex_rate": max(typical["complex_rate"] * richness[0], 1e-9),
        "patchiness": typical["patchiness"],
        "spectrum": typical["spectrum"],
        "error_spread": LIBRARY.declared["error_spread"].prior,
        "read_groups": [{"ids": [], **profile}],
    }
