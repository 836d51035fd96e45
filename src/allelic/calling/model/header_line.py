"""A sample's rates of variation as a line of its gVCF's header, where ``join`` finds them."""

import json
import re

import numpy as np

from allelic.calling.model.variation import VARIATION, Variation, Variations
from allelic.errors import AllelicError

_KEY = "allelicRates"
_LINE = re.compile(rf"^##{_KEY}=(.*)", re.MULTILINE)
_RATES = "snv_rate", "indel_rate", "repeat_rate", "complex_rate", "homozygous"


def rates_line(variation: Variation) -> str:
    """Without the ##."""
    rates = {name: variation[name].tolist() for name in _RATES}
    return f"{_KEY}={json.dumps(rates, separators=(',', ':'))}"


def read_rates(header: str, name: str) -> Variations:
    """One row. Without such a line, it is a typical genome's."""
    variation = VARIATION.priors(1)
    if line := _LINE.search(header):
        try:
            rates = json.loads(line[1])
            for rate in _RATES:
                variation[rate] = np.asarray_chkfinite(rates[rate], float)
        except (KeyError, TypeError, ValueError) as error:
            raise AllelicError(f"the ##{_KEY} line of {name} is damaged; delete it") from error
        VARIATION.tidy(variation)
    return variation
