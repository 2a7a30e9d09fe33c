"""Private. Names, commands and masked secrets, as they are written for people."""
