"""The whole product at work on a generated shop."""
