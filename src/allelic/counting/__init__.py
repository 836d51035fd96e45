"""``allelic count``: aligned reads to a table of allele counts."""
