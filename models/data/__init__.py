"""Transactions, their items and their times, as arrays."""
