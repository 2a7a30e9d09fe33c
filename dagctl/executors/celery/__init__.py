"""Private. Runs tries on other machines.

Celery delivers each job to a worker. The gateway, the log and the lease go through the same Redis:

tick (executor.py) <-> Redis (broker.py) <-> worker (relay.py, fence.py) <-> the try's own process
"""
