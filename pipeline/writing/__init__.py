"""Reports in; events, tables and files out."""
