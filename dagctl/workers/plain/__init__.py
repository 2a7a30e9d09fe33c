"""Decides from its source whether tries may share one import of a DAG file."""
