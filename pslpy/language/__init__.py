"""Model text in, a checked model out."""
