"""The JSON file that holds a fitted mixture."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from allelic.errors import AllelicError
from allelic.files.output import StrPath, staged
from allelic.mixture import Model
from allelic.mixture.settings import by_class, weights

FORMAT, VERSION = "allelic-mixture", 1
MAX_BYTES = 16 << 20


def parameters(model: Model) -> dict[str, object]:
    values: dict[str, object] = {
        "family": model.family,
        "pi": model.pi.tolist(),
        "mu": model.mu.tolist(),
    }
    if model.rho is None:
        return values
    return {**values, "rho": model.rho.tolist(), "hot_spots": model.hot_spots}


def save_model(path: StrPath, model: Model, details: Mapping[str, object] = {}) -> None:
    """Write a model, and any ``details`` of its fit, which loading ignores."""
    content = {"format": FORMAT, "version": VERSION, **parameters(model), **details}
    with staged(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


def load_model(path: StrPath) -> Model:
    with Path(path).open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise AllelicError(f"{path} is above the limit of {MAX_BYTES >> 20} MB for a model")
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise AllelicError(f"{path} is not a saved model, or is damaged: {error}") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise AllelicError(f"{path} is not a model saved by allelic genotype")
    if (version := content.get("version")) != VERSION:
        raise AllelicError(
            f"{path} has format version {version!r:.20} and this release reads version {VERSION}; "
            "upgrade allelic"
        )
    try:
        return _model(content)
    except AllelicError as error:
        raise AllelicError(f"{path}: {error}") from error


def _model(content: dict[str, Any]) -> Model:
    pi = np.array(weights("pi", content.get("pi", [])))
    mu = np.array(by_class("mu", content.get("mu", []), 0, 1))
    if content.get("family") == "binomial":
        return Model(pi, mu)
    if content.get("family") != "beta-binomial":
        raise AllelicError("the family must be binomial or beta-binomial")
    rho = np.array(by_class("rho", content.get("rho", []), 1e-9, 0.999))
    hot_spots = content.get("hot_spots", 0)
    if not (isinstance(hot_spots, int | float) and 0 <= hot_spots < 1):
        raise AllelicError("hot_spots must be a share, below 1")
    return Model(pi, mu, rho, hot_spots)
