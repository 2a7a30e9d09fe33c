"""Private. Questions about a project. Each answer is plain data that stays valid once the store is closed."""
