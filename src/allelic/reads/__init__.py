"""Alignments, reference and regions in; arrays out."""
