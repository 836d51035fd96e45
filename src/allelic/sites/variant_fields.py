"""What the VCF and BCF readers both find in a record."""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, row_type

PADDING = 8  # bytes after the last record, so that any field can be loaded eight bytes at a time
TAB, NEWLINE, COMMA, DOT = b"\t\n,."

# What can be wrong with a record.
FINE, MALFORMED, WRONG_COLUMNS, BAD_VALUE, BAD_ALLELE, BAD_COUNT, TOO_COMPLEX = range(7)

CURSOR = row_type(
    at=np.int64,  # the next record
    sites=np.int64,
    labelled=np.int64,  # bytes of labels
    alleles=np.int64,  # of this record
    patterns=np.int64,
    distinct=np.int64,  # patterns in this cell
    values=np.int64,
    most_genotypes=np.int64,
    sample=np.int64,  # the one at fault
)
CALLED, BEST = 0, 1  # rows of Fields.starts and Fields.lengths


class Fields(NamedTuple):
    """Where each sample's GT is, and its best evidence: PL, else GL, else GT again."""

    starts: Array  # [2, samples]
    lengths: Array  # [2, samples], 0 if absent
    sources: Array  # [samples]: which the best evidence is
    keys: Array  # by source: BCF's number for it, or its place in a line's FORMAT
    types: Array  # by source: how BCF stores it in this record
