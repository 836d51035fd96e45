"""From the fragments' likelihoods to genotypes, with their priors and phase."""
