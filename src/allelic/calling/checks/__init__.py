"""Checks on the samples themselves: contamination, sex and kinship."""
