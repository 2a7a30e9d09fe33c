"""Runs code that was written for older providers on today's providers.

`names` says where each old name lives now, and `finder` serves it. `arguments` translates old arguments.
`options` and `postgres_driver` restore Airflow 2's settings and driver. The other modules hold
what one provider has lost, and none of them imports a provider that the file has not asked for.
"""
