"""Saved models: JSON, with an object of parameters for each sample."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from allelic.calling.model.artefacts import LIBRARY
from allelic.calling.model.errors import ERRORS
from allelic.calling.model.migration import migrated
from allelic.calling.model.parameters import Parameters
from allelic.calling.model.variation import VARIATION
from allelic.calling.model.whole import Model
from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.files.stored import read_stored
from allelic.jit.compiled import Array
from allelic.reads.alignments import Alignments

FORMAT, VERSION = "allelic call model", 3
LARGEST_FILE = 1 << 30


def to_json(model: Model, alignments: Alignments) -> str:
    def values(row: Any) -> dict[str, Any]:
        return {name: row[name].tolist() for name in row.dtype.names}

    profiles = [{"ids": [], **values(profile)} for profile in model.profiles]
    for label, number in zip(_labels(alignments), model.profile_of_group, strict=True):
        profiles[number]["ids"].append(label)
    samples: list[dict[str, Any]] = [
        values(library) | values(variation) | {"read_groups": []}
        for library, variation in zip(model.libraries, model.variation, strict=True)
    ]
    for profile, number in zip(profiles, model.sample_of_profile, strict=True):
        samples[number]["read_groups"].append(profile)
    by_name = dict(zip(alignments.samples, samples, strict=True))
    return json.dumps({"format": FORMAT, "version": VERSION, "samples": by_name}, indent=1) + "\n"


def read_model(path: StrPath, alignments: Alignments) -> Model:
    """A file with one sample serves every sample, though its contamination stays its own.

    An unknown read group takes the first profile.
    """
    saved = _read_samples(Path(path))
    for name in alignments.samples:
        if len(saved) > 1 and name not in saved:
            raise AllelicError(f"{path} has no model for {name}; fit one with `save_model`")
    samples = [saved.get(name, next(iter(saved.values()))) for name in alignments.samples]
    try:
        profiles = [profile for sample in samples for profile in sample["read_groups"]]
        counts = [len(sample["read_groups"]) for sample in samples]
        first, chosen = np.cumsum([0, *counts]), []
        for group, label in zip(alignments.groups, _labels(alignments), strict=True):
            listed = [label in each["ids"] for each in samples[group.sample]["read_groups"]]
            chosen.append(first[group.sample] + np.argmax(listed))
    except (KeyError, TypeError, ValueError) as error:
        raise AllelicError(f"{path}: read_groups must be a list of error profiles") from error
    libraries = _rows(LIBRARY, samples, path)
    is_borrowed = [name not in saved for name in alignments.samples]
    libraries["contamination"][is_borrowed] = LIBRARY.declared["contamination"].prior
    return Model(
        _rows(ERRORS, profiles, path),
        libraries,
        _rows(VARIATION, samples, path),
        np.arange(len(samples)).repeat(counts),
        np.array(chosen),
    )


def _labels(alignments: Alignments) -> list[str]:
    """Each read group's ID, after its file's name where the sample has that ID in two files."""
    times = Counter((group.sample, group.name) for group in alignments.groups)
    return [
        f"{Path(alignments.sources[group.file].file.name).name}:{group.name}"
        if times[group.sample, group.name] > 1
        else group.name
        for group in alignments.groups
    ]


def _rows(table: Parameters, entries: list[Mapping[str, Any]], path: StrPath) -> Array:
    rows = table.priors(len(entries))
    for row, entry in zip(rows, entries, strict=True):
        for name, (prior, lowest, highest) in table.declared.items():
            try:
                value = np.array(entry[name], float)
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                raise AllelicError(f"{path}: {name} is missing or is not numbers") from error
            shape = np.shape(prior)
            if value.shape != shape or not ((lowest <= value) & (value <= highest)).all():
                raise AllelicError(
                    f"{path}: {name} must be {' × '.join(map(str, shape)) or 1} numbers from "
                    f"{lowest:g} to {highest:g}"
                )
            row[name] = value
    return rows


def _read_samples(path: Path) -> dict[str, Any]:
    content = read_stored(
        path, form=FORMAT, newest=VERSION, command="call", most_bytes=LARGEST_FILE
    )
    if not isinstance(samples := content.get("samples"), dict) or not samples:
        raise AllelicError(f"{path} holds no samples")
    try:
        return {name: migrated(sample, int(content["version"])) for name, sample in samples.items()}
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise AllelicError(f"{path}: a parameter is missing or malformed: {error}") from error
