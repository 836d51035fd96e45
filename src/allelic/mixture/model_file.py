"""The JSON file that holds a fitted mixture."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from allelic.errors import AllelicError
from allelic.files.output import StrPath, staged
from allelic.files.stored import read_stored
from allelic.mixture.model import Model, Subclass
from allelic.mixture.settings import GENOTYPES, by_class, weights

FORMAT, VERSION = "allelic-mixture", 2
MAX_BYTES, MAX_SUBCLASSES = 16 << 20, 100
_LOWEST_RHO, _HIGHEST_RHO = 1e-9, 0.999
# What version 1 fixed for its one class of hot spots.
_HOT_SPOTS_1 = {"genotype": "AA", "mu": 0.95, "rho": 0.02, "least_depth": 60}


class Saved(NamedTuple):
    model: Model
    samples: dict[str, Model]  # those with a model of their own


def parameters(model: Model) -> dict[str, object]:
    values: dict[str, object] = {
        "family": model.family,
        "pi": model.pi.tolist(),
        "mu": model.mu.tolist(),
    }
    if model.rho is None:
        return values
    return {**values, "rho": model.rho.tolist(), "hot_spots": model.hot_spots}


def described(model: Model) -> dict[str, object]:
    """The ``parameters``, and the subclasses that complete them."""
    parts = [part._asdict() | {"genotype": GENOTYPES[part.genotype]} for part in model.subclasses]
    return parameters(model) | ({"subclasses": parts} if parts else {})


def save_model(path: StrPath, description: Mapping[str, object]) -> None:
    """Write a ``described`` model, with any ``samples``. Loading ignores other keys."""
    content = {"format": FORMAT, "version": VERSION, **description}
    with staged(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


def load_model(path: StrPath) -> Saved:
    content = read_stored(
        path, form=FORMAT, newest=VERSION, command="genotype", most_bytes=MAX_BYTES
    )
    try:
        if content["version"] == 1:
            return Saved(_model(_migrated(content)), {})
        samples = content.get("samples", {})
        if not (isinstance(samples, dict) and all(isinstance(s, dict) for s in samples.values())):
            raise AllelicError("samples must hold a model for each name")
        return Saved(_model(content), {name: _model(one) for name, one in samples.items()})
    except AllelicError as error:
        raise AllelicError(f"{path}: {error}") from error


def _migrated(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 as version 2: its hot spots become a subclass."""
    share = content.get("hot_spots", 0)
    if not (isinstance(share, int | float) and 0 <= share < 1):
        raise AllelicError("hot_spots must be a share, below 1")
    return content | {"subclasses": [_HOT_SPOTS_1 | {"share": share}] if share else []}


def _model(content: dict[str, Any]) -> Model:
    pi = np.array(weights("pi", content.get("pi", [])))
    mu = np.array(by_class("mu", content.get("mu", []), 0, 1))
    if content.get("family") == "binomial":
        return Model(pi, mu)
    if content.get("family") != "beta-binomial":
        raise AllelicError("the family must be binomial or beta-binomial")
    rho = np.array(by_class("rho", content.get("rho", []), _LOWEST_RHO, _HIGHEST_RHO))
    return Model(pi, mu, rho, _subclasses(content.get("subclasses", [])))


def _subclasses(entries: Any) -> tuple[Subclass, ...]:
    try:
        parts = tuple(
            Subclass(
                GENOTYPES.index(entry["genotype"]),
                float(entry["share"]),
                float(entry["mu"]),
                float(entry["rho"]),
                int(float(entry["least_depth"])),
            )
            for entry in entries
        )
    except (KeyError, TypeError, ValueError, OverflowError):
        raise AllelicError(f"each of the subclasses needs {', '.join(Subclass._fields)}") from None
    if len(parts) > MAX_SUBCLASSES:
        raise AllelicError(f"it is above the limit of {MAX_SUBCLASSES} subclasses")
    for part in parts:
        total = sum(other.share for other in parts if other.genotype == part.genotype)
        if not (0 <= part.share <= total < 1 and 0 < part.mu < 1):
            raise AllelicError("a subclass's mu, and a genotype's shares in sum, lie from 0 to 1")
        if not _LOWEST_RHO <= part.rho <= _HIGHEST_RHO:
            raise AllelicError(f"a subclass's rho lies from {_LOWEST_RHO:g} to {_HIGHEST_RHO:g}")
    return parts
