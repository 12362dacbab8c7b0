"""Kafka messages in, transactions out."""
