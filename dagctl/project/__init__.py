"""Private. Opens a project, which is its settings, store and clock. Nothing here prints."""
