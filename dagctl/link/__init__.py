"""Private. The one narrow way from a worker to the store."""
