"""Private. What people are told: why something waits, when the next run comes, and which holes there are."""
