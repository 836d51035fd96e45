"""Tables and VCF."""
