"""One stream on several miners: each mines a sample of the rows, and their lists are merged."""
