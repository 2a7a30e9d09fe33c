"""What is built on what, what is owed, and the repair."""
