"""Loads each day's orders from the shop's API, and keeps a running total."""

import json
import os
from datetime import datetime

from airflow import DAG
from airflow.operators.python_operator import PythonOperator
from airflow.providers.http.operators.http import SimpleHttpOperator
from airflow.providers.postgres.operators.postgres import PostgresOperator
from common.defaults import DEFAULT_ARGS
from common.warehouse import load_orders, summarize_products

with DAG(
    dag_id="shop_orders",
    default_args=DEFAULT_ARGS,
    schedule_interval="0 3 * * *",
    start_date=datetime(2024, 1, 1),
    end_date=datetime(2024, 1, 4, 12),
    template_searchpath=[os.path.join(os.path.dirname(__file__), "sql")],
    params={"totals": "running_totals"},
    concurrency=4,
    tags=["shop"],
    doc_md=__doc__,
) as dag:
    create_tables = PostgresOperator(task_id="create_tables", sql="create_tables.sql")
    fetch_orders = SimpleHttpOperator(
        task_id="fetch_orders",
        http_conn_id="shop_api",
        method="GET",
        endpoint="v1/orders",
        data={"day": "{{ ds }}"},
        response_filter=lambda response: json.loads(response.text)["orders"],
        log_response=True,
    )
    load = PythonOperator(task_id="load_orders", python_callable=load_orders, provide_context=True)
    summarize = PythonOperator(task_id="summarize_products", python_callable=summarize_products)
    running_total = PostgresOperator(
        task_id="running_total",
        postgres_conn_id="warehouse",
        sql="running_total.sql",
        parameters={"smallest": 2},
        depends_on_past=True,
    )

    create_tables >> fetch_orders >> load >> [summarize, running_total]
