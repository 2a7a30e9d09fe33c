"""What a DAG file builds while it loads: DAGs, tasks, groups and the edges between them."""
