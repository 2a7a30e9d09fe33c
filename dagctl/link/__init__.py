"""Private. The link carries a worker's requests, and is its only way to the store."""
