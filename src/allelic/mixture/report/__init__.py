"""What is said of a mixture's fit."""
