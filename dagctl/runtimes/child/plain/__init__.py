"""Watches the import of a DAG file, to tell whether the file is plain and what its inputs are."""
