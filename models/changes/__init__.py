"""What has just changed in a window."""
