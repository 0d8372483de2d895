"""The Python interface: thin objects over the pipeline."""
