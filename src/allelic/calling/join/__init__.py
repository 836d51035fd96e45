"""``join``: the priors of a cohort, applied to the likelihoods that gVCFs store."""
