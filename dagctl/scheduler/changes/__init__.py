"""The changes that a person asks for."""
