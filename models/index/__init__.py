"""The counting index: a vertical bitmap and pair counts over any set of panes."""
