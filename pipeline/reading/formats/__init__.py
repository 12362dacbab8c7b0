"""The formats of records, each read into `Records` whether it came by file, topic or Python."""
