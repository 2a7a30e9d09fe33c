"""Finds what needs a person. `status` and the alerts both show what is found here."""
