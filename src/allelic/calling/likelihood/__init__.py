"""How likely the fragments are, given each haplotype's fraction. Artefacts live here."""
