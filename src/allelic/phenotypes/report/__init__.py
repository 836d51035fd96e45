"""What is said of a study."""
