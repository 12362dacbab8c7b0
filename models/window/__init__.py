"""The nested sliding window of Zhou, Han and Guo."""
