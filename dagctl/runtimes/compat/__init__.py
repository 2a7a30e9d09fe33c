"""What both runtimes know of Airflow's names: one `table`, and one `finder` that serves it.

Nothing here imports Airflow.
"""
