"""The operators that come with dagctl."""
