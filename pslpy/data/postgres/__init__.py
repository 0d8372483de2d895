"""PostgreSQL as a source of data, as the place where joins run, and as a home for results."""
