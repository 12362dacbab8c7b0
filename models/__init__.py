"""Transactions in, reports out. Nothing here does I/O or reads a clock."""
