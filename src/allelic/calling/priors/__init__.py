"""Which genotypes are plausible: stages that turn likelihoods into posteriors, without reads."""
