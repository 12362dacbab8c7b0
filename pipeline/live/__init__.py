"""What the output topics last said, and showing it in a terminal."""
