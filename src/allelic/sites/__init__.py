"""``allelic freq`` on a VCF: allele frequencies from genotype likelihoods."""
