"""Frequent itemsets that are kept from one report to the next, so that work follows the change."""
