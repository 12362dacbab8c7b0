"""Association rules, root causes and recommendations."""
