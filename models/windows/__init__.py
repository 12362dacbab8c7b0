"""Time, and which panes a report covers: the sliding window and the fading one."""
