"""Private. The command's side: it starts the child processes, and runs no user code."""
