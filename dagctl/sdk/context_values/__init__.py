"""What fills the context of a running task."""
