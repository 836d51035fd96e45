"""Saved models of ``call``: JSON, with one object of parameters for each sample."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.jit.compiled import Array

FORMAT, VERSION = "allelic call model", 1
LARGEST_FILE = 512 << 20


def models_to_json(models: Array, samples: Sequence[str]) -> str:
    """One parameter a line."""
    entries = []
    for sample, model in zip(samples, models, strict=True):
        lines = (f'   "{name}": {json.dumps(model[name].tolist())}' for name in model.dtype.names)
        entries.append(f"  {json.dumps(sample)}: {{\n" + ",\n".join(lines) + "\n  }")
    opening = f'{{\n "format": "{FORMAT}",\n "version": {VERSION},\n "samples": {{\n'
    return opening + ",\n".join(entries) + "\n }\n}\n"


def read_models(path: StrPath, samples: Sequence[str], lowest: Array, highest: Array) -> Array:
    """The samples' models, each within the bounds. A file with one model serves every sample."""
    saved = _read_samples(Path(path))
    models = np.zeros(len(samples), lowest.dtype)
    for model, sample in zip(models, samples, strict=True):
        if len(saved) > 1 and sample not in saved:
            raise AllelicError(f"{path} has no model for {sample}; fit one with --save-model")
        parameters = saved.get(sample, next(iter(saved.values())))
        for name in model.dtype.names:
            try:
                value = np.array(parameters[name], float)
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                raise AllelicError(f"{path}: {name} is missing or is not numbers") from error
            shape = lowest[name].shape
            if (
                value.shape != shape
                or not ((lowest[name] <= value) & (value <= highest[name])).all()
            ):
                raise AllelicError(
                    f"{path}: {name} must be {' × '.join(map(str, shape)) or 1} numbers from "
                    f"{lowest[name].min():g} to {highest[name].max():g}"
                )
            model[name] = value
    return models


def _read_samples(path: Path) -> dict[str, dict[str, object]]:
    if path.stat().st_size > LARGEST_FILE:
        raise AllelicError(f"{path} is past the limit of {LARGEST_FILE >> 20} MB for a model")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise AllelicError(f"{path} is not a saved model: it is not JSON") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise AllelicError(f"{path} is not a model saved by allelic call --save-model")
    if content.get("version") != VERSION:
        raise AllelicError(
            f"{path} has format version {content.get('version')}, and this release reads "
            f"{VERSION}; upgrade allelic"
        )
    if not isinstance(samples := content.get("samples"), dict) or not samples:
        raise AllelicError(f"{path} holds no samples")
    return samples
