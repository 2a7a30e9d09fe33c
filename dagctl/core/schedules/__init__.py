"""Private. When a schedule fires, and which windows it has."""
