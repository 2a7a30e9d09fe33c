"""Private. The processes in which user code runs. None of them ever opens the store."""
