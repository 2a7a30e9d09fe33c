"""Answers the requests of workers."""
