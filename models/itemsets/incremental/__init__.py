"""An itemset tree with its negative border, kept from one report to the next."""
