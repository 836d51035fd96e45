"""From reads to genotypes: candidates, evidence, model, genotypes."""
