"""The frameworks that Kiln is timed against, each in the strongest form that its users have."""
