"""The merge agent: the partial results of shards to reports."""
