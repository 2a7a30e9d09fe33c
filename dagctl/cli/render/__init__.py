"""Private. Draws the results of queries as lines, as JSON and as HTML. Nothing here reads a store."""
