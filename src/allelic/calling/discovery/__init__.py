"""What to genotype: candidate alleles, their loci, the reads over them, and haplotypes."""
