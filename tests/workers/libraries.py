"""A file that makes a real engine and reads a real frame at its top, for each runtime and executor."""

from tests.servers import Postgres

FILE = """
    import polars, sqlalchemy
    ENGINE = sqlalchemy.create_engine("{uri}")
    with ENGINE.begin() as connection:
        connection.execute(sqlalchemy.text("SELECT 1"))
    PRICES = polars.read_csv("{csv}")
    with DAG("d", schedule="@once", start_date=START):
        @task(execution_timeout=timedelta(seconds=90))
        def load(n):
            total = PRICES.lazy().group_by("item").agg(polars.col("price").sum()).collect()["price"].sum()
            with ENGINE.begin() as connection:
                insert = "INSERT INTO loaded SELECT :n, :total, pg_backend_pid() FROM pg_sleep(0.2)"
                connection.execute(sqlalchemy.text(insert), {{"n": n, "total": total}})
        load.expand(n=list(range(8)))
"""


def check_that_tries_share_no_connection(project, before_tick=lambda: None):
    server = Postgres()
    try:
        server.query("CREATE TABLE loaded (n int, total int, backend int)")
        csv = project.write("prices.csv", "item,price\ntea,3\ntea,4\nrye,5\n")
        project.dag(FILE.format(uri=server.uri.replace("postgres:", "postgresql+psycopg2:", 1), csv=csv))
        before_tick()
        project.tick(None, "--check", "--workers", 4)
        counts = "SELECT count(DISTINCT n), count(DISTINCT backend), min(total), max(total) FROM loaded"
        assert server.query(counts) == ["8|8|12|12"]
    finally:
        server.close()
