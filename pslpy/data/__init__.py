"""Files, frames, graphs and databases in, tables of integer-coded atoms out."""
