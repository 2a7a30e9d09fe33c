"""Private. The rules, as functions of a snapshot and a time. No I/O and no clock."""
