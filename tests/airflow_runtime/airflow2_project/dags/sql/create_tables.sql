SELECT pg_advisory_xact_lock(1);
CREATE TABLE IF NOT EXISTS orders (id int PRIMARY KEY, day date, product text, amount numeric(10, 2));
CREATE TABLE IF NOT EXISTS product_days (
    day text, product text, orders int, amount numeric(10, 2), day_before text, currency text
);
CREATE TABLE IF NOT EXISTS {{ params.totals }} (
    day date PRIMARY KEY, orders int, total numeric(10, 2), window_end timestamp, run_id text
);
