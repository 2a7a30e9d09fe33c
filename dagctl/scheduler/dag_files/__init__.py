"""Keeps the store in step with the DAG files."""
