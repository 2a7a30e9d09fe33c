"""Private. The SDKs that read a DAG file and run its tries. They live only in child processes."""
