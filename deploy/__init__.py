"""What runs ebbmine and its Kafka."""
