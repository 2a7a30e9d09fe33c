"""Private. The tick, and the changes that people and workers ask for."""
