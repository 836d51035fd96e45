"""Each step of fitting allele frequencies to phenotype counts, for teaching and for checking.

>>> sample = Sample("abo", {"A": 1920, "B": 1627, "AB": 607, "O": 1846})
>>> round(sample.log_likelihood({"A": 0.1, "B": 0.5}), 2)
-10104.75

Frequencies go by allele. Those that are left out share what remains, so O is 0.4 above.
"""

from allelic.phenotypes.donors import Compatibility, compatible_donors
from allelic.phenotypes.output import to_frame
from allelic.phenotypes.results import Comparison, Estimate
from allelic.phenotypes.sample import Sample
from allelic.phenotypes.study import Study
from allelic.phenotypes.system_file import built_in_systems, load_system

__all__ = [
    "Comparison",
    "Compatibility",
    "Estimate",
    "Sample",
    "Study",
    "built_in_systems",
    "compatible_donors",
    "load_system",
    "to_frame",
]
