"""Private. The requests that a worker may make of the store, and how they travel."""
