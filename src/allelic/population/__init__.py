"""Allele frequencies in populations, from phenotypes or from genotype likelihoods."""
