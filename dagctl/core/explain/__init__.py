"""Private. What people are told: why something waits, and when the next run comes."""
