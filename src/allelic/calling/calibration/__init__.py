"""Fitting each sample's model by EM."""
