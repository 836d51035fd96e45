"""From genotypes of haplotypes to VCF records."""
