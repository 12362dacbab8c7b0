"""Suggestions for every item, from the pairs that are bought together."""
