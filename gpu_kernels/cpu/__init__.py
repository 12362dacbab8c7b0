"""Support counting on the CPU."""
