"""Private. How a DAG file is read and a try is run, always in a child process."""
