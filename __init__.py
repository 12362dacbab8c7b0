"""What goes together in a stream, right now."""

__version__ = "0.1.0"
