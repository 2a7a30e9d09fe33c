from airflow.models import Variable
from airflow.providers.postgres.hooks.postgres import PostgresHook


def load_orders(ds, ti, **kwargs):
    orders = ti.xcom_pull(task_ids="fetch_orders")
    hook = PostgresHook(postgres_conn_id="warehouse")
    hook.run("DELETE FROM orders WHERE day = %s", parameters=(ds,))
    rows = [(order["id"], ds, order["product"], order["amount"]) for order in orders]
    hook.insert_rows("orders", rows, target_fields=["id", "day", "product", "amount"])
    return len(rows)


def summarize_products(execution_date, prev_ds, **kwargs):
    day = execution_date.strftime("%Y-%m-%d")
    hook = PostgresHook(postgres_conn_id="warehouse")
    frame = hook.get_pandas_df("SELECT * FROM orders WHERE day = %(day)s", parameters={"day": day})
    summary = frame.groupby("product", as_index=False).agg(orders=("id", "count"), amount=("amount", "sum"))
    summary = summary.assign(
        day=day, day_before=str(prev_ds), currency=Variable.get("currency", default_var="EUR")
    )
    summary.to_sql("product_days", hook.get_sqlalchemy_engine(), if_exists="append", index=False)
