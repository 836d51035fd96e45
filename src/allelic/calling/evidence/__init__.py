"""The likelihood of each fragment given each haplotype."""
