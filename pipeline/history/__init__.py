"""Questions about the past, answered from the batches topic."""
