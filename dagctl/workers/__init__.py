"""Private. The processes that run user code, and the handles with which a command starts them."""
