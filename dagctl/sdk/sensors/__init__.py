"""The sensors that come with dagctl."""
