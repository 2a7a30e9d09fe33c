"""Private. Where a try runs."""
