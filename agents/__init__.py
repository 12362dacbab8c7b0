"""The agents of ingest, the miners and the merge, and their checkpoints."""
