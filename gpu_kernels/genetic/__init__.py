"""The genetic search of Zhou, Han and Guo for the frequent itemsets of one sub-window.

A generation has four steps. Within a step no child depends on another, so threads may take them in
any order, and both devices end with the same archive:

1. Breed each child. The archive and the table of seen itemsets are only read.
2. Claim a slot in that table for each. Of equal children, the last owns the slot.
3. Count each claimed itemset once.
4. Admit the frequent ones to the archive, in the children's order.
"""
