"""The fading pattern tree of Dai and Chen."""
