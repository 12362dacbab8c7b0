"""Python's lists, matrices and data frames in, transactions out."""
