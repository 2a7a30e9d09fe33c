"""Reads DAG files and runs tasks in the process of a test, where its mocks and its debugger reach them."""
