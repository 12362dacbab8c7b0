"""What needs all of an input: sorting by time and joining order lines, in bounded memory."""
