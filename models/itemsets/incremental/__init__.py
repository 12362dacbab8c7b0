"""An incremental itemset tree with its negative border, in the manner of Borders and Moment."""
