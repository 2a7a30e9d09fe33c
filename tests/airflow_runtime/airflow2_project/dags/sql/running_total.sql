DELETE FROM {{ params.totals }} WHERE day = '{{ ds }}';
INSERT INTO {{ params.totals }}
SELECT '{{ ds }}',
       {{ ti.xcom_pull(task_ids='load_orders') }},
       coalesce((SELECT total FROM {{ params.totals }} WHERE day = '{{ yesterday_ds }}'), 0) + sum(amount),
       '{{ next_execution_date.strftime("%Y-%m-%d %H:%M") }}',
       '{{ run_id }}'
FROM orders
WHERE day >= '{{ ds }}' AND day < '{{ macros.ds_add(ds, 1) }}' AND amount >= %(smallest)s;
