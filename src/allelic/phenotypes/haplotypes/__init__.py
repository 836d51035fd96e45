"""Haplotype frequencies from unphased genotypes at several loci, by sparse gene counting."""
