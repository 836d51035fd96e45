"""``somatic``: the caller's evidence and likelihood, under the prior of a tumour and its normal."""
