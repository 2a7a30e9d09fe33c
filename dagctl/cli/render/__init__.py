"""Private. Draws results for people and for JSON."""
