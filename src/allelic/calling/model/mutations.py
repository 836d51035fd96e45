"""The classes of mutation, each of which has a rate of its own in a tumour."""

from itertools import product

import numpy as np

from allelic.calling.discovery.alleles import (
    GAINS_CPG,
    LOSES_CPG,
    TRANSITION,
    TRANSVERSION,
    Alleles,
)
from allelic.calling.model.errors import CONTEXTS, trinucleotide
from allelic.calling.model.variation import TYPICAL
from allelic.jit.compiled import helper
from allelic.reads.records import Codes, base_index
from allelic.reads.scan import SUBSTITUTE

# The 96 substitutions come first, named and ordered as in COSMIC's signatures.
_CHANGES = "CA", "CG", "CT", "TA", "TC", "TG"
_SPELLED = [(a, *change, b) for change, a, b in product(_CHANGES, "ACGT", "ACGT")]
SUBSTITUTIONS = [f"{before}[{ref}>{alt}]{after}" for before, ref, alt, after in _SPELLED]
PLAIN_INDEL, IN_SHORT_REPEAT, IN_LONG_REPEAT, MULTIPLE, CLASSES = range(96, 101)
NAMES = [*SUBSTITUTIONS, "indel", "indel in a repeat", "indel in a long repeat", "multi-base"]
FAMILIES = np.r_[np.arange(6).repeat(16), 6:10]  # the substitutions without their neighbours

# By period and copies. In these, over 5% of people differ from the reference.
REPEAT_CLASSES = np.where(TYPICAL["repeat_rate"][0] > 0.05, IN_LONG_REPEAT, IN_SHORT_REPEAT)
# By trinucleotide and new base, on either strand; CLASSES where the base stays.
SUBSTITUTION_CLASSES = np.full((CONTEXTS, 4), CLASSES)
TYPICAL_SUBSTITUTION_RATES = np.empty(len(SUBSTITUTIONS))
for _number, _letters in enumerate(_SPELLED):
    _before, _ref, _alt, _after = map("ACGT".index, _letters)
    SUBSTITUTION_CLASSES[_before << 4 | _ref << 2 | _after, _alt] = _number
    SUBSTITUTION_CLASSES[CONTEXTS - 1 - (_after << 4 | _ref << 2 | _before), 3 - _alt] = _number
    _context = {"CTG": LOSES_CPG, "TCG": GAINS_CPG}.get("".join(_letters[1:]), TRANSITION)
    TYPICAL_SUBSTITUTION_RATES[_number] = TYPICAL["snv_rate"][
        0, _context if _ref ^ _alt == 2 else TRANSVERSION
    ]


@helper
def class_of(reference: Codes, alleles: Alleles, mask: int) -> int:
    """The class of the one mutation that brings a mask's alleles."""
    if mask & mask - 1:
        return MULTIPLE
    bit = 0
    while not mask >> bit & 1:
        bit += 1
    allele = alleles[bit]
    if allele.kind == SUBSTITUTE:
        return int(
            SUBSTITUTION_CLASSES[around(reference, allele.position), base_index(allele.base)]
        )
    return int(REPEAT_CLASSES[allele.context - 1, allele.copies] if allele.context else PLAIN_INDEL)


@helper
def around(reference: Codes, position: int) -> int:
    before, after = base_index(reference[position - 1]), base_index(reference[position + 1])
    return int(trinucleotide(before, base_index(reference[position]), after, False))
