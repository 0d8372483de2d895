"""A ground program and weights in, the most probable values out."""
