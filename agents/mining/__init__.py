"""The mining agents: batches to reports."""
