"""Draws the site that `report` writes: an index, a page for each DAG, and a script of data for each run."""
