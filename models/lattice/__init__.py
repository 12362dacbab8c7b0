"""The exact search for frequent itemsets, which both miners share."""
