"""Files, folders and pipes in, transactions out."""
