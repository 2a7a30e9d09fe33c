"""Private. The states, a DAG's structure, and the runs and cells that the rules read."""
