"""Root causes: the itemsets that explain a target."""
