"""Tables, regions and VCF, and output that appears whole or not at all."""
