airflow db migrate
airflow dags reserialize
airflow dags list-import-errors -o json
airflow config get-value core parallelism
airflow config get-value core nonsense
airflow pools set database 4 "The warehouse"
airflow pools get database -o json
airflow pools get nonsense
airflow variables set region north
airflow variables set limits '{"rows": 5}' --json
airflow variables get region
airflow variables get limits
airflow variables get limits --json
airflow variables get nonsense
airflow variables get nonsense --default south
airflow variables list -o json
airflow variables list -o plain
airflow variables delete limits
airflow variables delete limits
airflow connections add shop --conn-uri 'postgres://report:s%40cret@db:5432/sales?sslmode=require'
airflow connections add shop --conn-uri postgres://other
airflow connections add api --conn-type http --conn-host example.org --conn-port 8080 --conn-description Rates
airflow connections get shop -o json
airflow connections get api -o yaml
airflow connections delete api
airflow connections delete api
airflow dags pause orders -o json
airflow dags list -o json
airflow dags unpause orders -o json
airflow dags unpause orders -o json
airflow dags pause nonsense
airflow tasks list orders
airflow dags next-execution future -n 2
airflow dags backfill orders -s 2026-01-02 -e 2026-01-04
airflow dags list-runs -d orders -e 2026-01-05 -o json
airflow dags list-runs -d orders -s 2026-01-03 --state success -e 2026-01-05 -o yaml
airflow dags state orders 2026-01-02T23:00:00
airflow dags state orders 2026-01-03
airflow tasks state orders reload 2026-01-02T23:00:00
airflow tasks states-for-dag-run orders 2026-01-02T23:00:00 -o json
airflow tasks render orders load_orders 2026-01-02T23:00:00
airflow dags pause orders
airflow tasks clear orders -t 'load_|^x' -s 2026-01-02 -e 2026-01-03 -y
airflow tasks state orders load_orders 2026-01-02T23:00:00
airflow tasks state orders reload 2026-01-02T23:00:00
airflow tasks state orders load_orders 2026-01-03T23:00:00
airflow tasks failed-deps orders reload 2026-01-02T23:00:00
airflow tasks clear orders -t nonsense -y
airflow dags trigger orders -r first -e 2026-01-05T12:00:00 -c '{"region": "north"}' -o json
airflow dags trigger orders -r first -e 2026-01-05T12:00:00
airflow dags state orders 2026-01-05T12:00:00
airflow dags trigger nonsense
airflow tasks test orders extract 2026-01-06
airflow tasks test broken fail 2026-01-06
airflow pools delete database
airflow pools list -o json
airflow dags unpause '^bro' --treat-dag-id-as-regex -y -o plain
airflow dags backfill broken -s 2026-01-02
airflow dags state broken 2026-01-02
airflow dags test broken 2026-01-07
