"""The Faust apps of the three roles, and the process that keeps them together."""
