"""Reads the source of a DAG file and its local modules, to list all that will not work in them."""
