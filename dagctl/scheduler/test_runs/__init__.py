"""Runs a task or a DAG for a test, and leaves the project's store as it was."""
