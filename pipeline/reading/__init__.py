"""Files, frames and messages in, transactions out."""
