"""A run's model: one table of parameters for each of the caller's three layers."""

from typing import NamedTuple

import numpy as np

from allelic.calling.model.artefacts import LIBRARY, Libraries
from allelic.calling.model.errors import ERRORS, Profiles
from allelic.calling.model.variation import VARIATION, Variations
from allelic.jit.compiled import Array


class Model(NamedTuple):
    profiles: Profiles  # for the evidence: a row for each pool of read groups
    libraries: Libraries  # for the likelihood: a row for each sample
    variation: Variations  # for the priors: a row for each sample
    sample_of_profile: Array
    profile_of_group: Array

    @classmethod
    def prior(cls, sample_of_profile: Array, profile_of_group: Array) -> "Model":
        """What is assumed before any read is seen."""
        samples = int(np.max(sample_of_profile)) + 1
        tables = ERRORS.priors(len(sample_of_profile)), LIBRARY.priors(samples)
        return cls(*tables, VARIATION.priors(samples), sample_of_profile, profile_of_group)

    def tidy(self) -> None:
        ERRORS.tidy(self.profiles)
        LIBRARY.tidy(self.libraries)
        VARIATION.tidy(self.variation)

    def __repr__(self) -> str:
        return f"Model(samples={len(self.libraries)}, error profiles={len(self.profiles)})"
