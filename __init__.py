"""What goes together in a stream, right now."""
