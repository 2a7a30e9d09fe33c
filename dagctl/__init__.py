"""A DAG scheduler with no daemon. Only `dagctl.sdk` is public; every other module is private."""

__version__ = "0.3.0"
