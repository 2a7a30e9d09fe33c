"""Keeps a folder up to date with the site."""
