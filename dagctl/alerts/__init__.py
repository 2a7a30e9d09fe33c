"""Tells people of problems: once when one is found, and once more when it is over."""
