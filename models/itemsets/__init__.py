"""The frequent itemsets of an index: closed, maximal or all."""
