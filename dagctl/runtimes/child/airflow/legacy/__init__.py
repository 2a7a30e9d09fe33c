"""Runs code that was written for older providers on today's providers.

`names` says where each old name lives now, and `finder` serves it. `arguments` translates old arguments.
The other modules hold what one provider has lost, and each is imported only after that provider is.
"""
