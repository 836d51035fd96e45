"""Genotype indexing, ploidy, populations and gene counting."""
