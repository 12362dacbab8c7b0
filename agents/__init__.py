"""The ingest, window and fading agents, and their checkpoints."""
