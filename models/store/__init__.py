"""The store: immutable panes of transactions, by group, and their snapshots."""
