"""Allele frequencies that a user names, and the likelihood there."""

from collections.abc import Mapping

import numpy as np

from allelic.errors import UsageError
from allelic.fitting.batch import Floats
from allelic.phenotypes.model import Model
from allelic.phenotypes.request import Frequencies
from allelic.phenotypes.results import Point

_SLACK = 1e-9  # for rounding error
_ROUNDED = 0.011  # thirds may be given as 0.33


def named_point(model: Model, given: Frequencies) -> Floats:
    """A column of frequencies. Alleles that are not named share what their locus has left."""
    p = np.full(len(model.alleles), np.nan)
    if not isinstance(given, Mapping):
        if len(given) > len(p):
            raise UsageError(f"{model.system.name} has only {len(p)} alleles")
        given = dict(zip(model.alleles, given, strict=False))
    for name, value in given.items():
        if not 0 <= value <= 1:
            raise UsageError(f"{name}={value:g} is not a frequency between 0 and 1")
        p[_allele(model, str(name))] = value
    unnamed, left = np.isnan(p), 1 - model.together @ np.nan_to_num(p)
    sharers = model.together @ unnamed
    wrong = np.where(sharers > 0, left < -_SLACK, np.abs(left) > _ROUNDED)
    if wrong.any():
        raise UsageError(f"the frequencies add up to {1 - left[wrong][0]:g}, and must add up to 1")
    p[unnamed] = np.where(left > _SLACK, left, 0)[unnamed] / sharers[unnamed]
    return model.normalised(p[:, None])


def evaluate(model: Model, counts: Floats, p: Floats) -> list[Point]:
    """The likelihood of one column of ``counts`` at each column of ``p``."""
    likelihood = model.likelihood(counts).take(np.zeros(p.shape[1], np.intp))
    directions = model.directions
    with np.errstate(divide="ignore", invalid="ignore"):  # where someone is impossible
        value, gradient, information = likelihood.derivatives(p)
        score = gradient.T @ directions
        information = directions.T @ information.transpose(2, 0, 1) @ directions
        genotypes = model.expected_genotypes(counts, p)
    parameters = [model.alleles[index] for index in directions.argmax(axis=0)]
    return [
        Point(
            dict(zip(model.alleles, p[:, at].tolist(), strict=True)),
            float(value[at]),
            dict(zip(parameters, score[at].tolist(), strict=True)),
            information[at].tolist(),
            dict(zip(model.genotypes.names, genotypes[:, at].tolist(), strict=True)),
        )
        for at in range(p.shape[1])
    ]


def _allele(model: Model, name: str) -> int:
    if name in model.alleles:
        return model.alleles.index(name)
    wanted = "o" if name == "0" else name.lower()
    alike = [index for index, allele in enumerate(model.alleles) if allele.lower() == wanted]
    if len(alike) != 1:
        alleles = ", ".join(model.alleles)
        raise UsageError(f"{name!r} is not an allele of {model.system.name} ({alleles})")
    return alike[0]
