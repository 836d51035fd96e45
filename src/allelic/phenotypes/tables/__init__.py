"""Tables of phenotypes."""
