"""Reaching a cluster, its topics, and the events on them."""
