"""The ingest agent: source messages to batches."""
