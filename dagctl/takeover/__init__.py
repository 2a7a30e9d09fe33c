"""Takes over from Airflow, by importing its metadata database. It needs the extra `import`."""
