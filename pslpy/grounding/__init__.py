"""A checked model and its data in, arrays of ground potentials out."""
