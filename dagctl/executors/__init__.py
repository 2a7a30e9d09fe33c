"""Private. Executors decide where a try runs."""
