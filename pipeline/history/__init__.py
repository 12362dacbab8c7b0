"""Questions about the past, answered from an index of the batches topic or of a file."""
