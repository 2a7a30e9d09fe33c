"""The names in a task's context, by what a run needs in order to have them."""

ALWAYS = (
    "conn", "dag", "dag_run", "expanded_ti_count", "inlet_events", "inlets", "macros", "map_index_template",
    "outlet_events", "outlets", "params", "partition_date", "partition_key", "prev_data_interval_end_success",
    "prev_data_interval_start_success", "prev_end_date_success", "prev_start_date_success", "run_id", "task",
    "task_instance", "task_instance_key_str", "task_reschedule_count", "task_state_store", "test_mode", "ti",
    "triggering_asset_events", "var",
)  # fmt: skip
DATED = (
    "data_interval_end", "data_interval_start", "ds", "ds_nodash", "logical_date", "ts", "ts_nodash",
    "ts_nodash_with_tz",
)  # fmt: skip
AIRFLOW_2 = ("conf", "triggering_dataset_events")
AIRFLOW_2_DATED = (
    "execution_date", "next_ds", "next_ds_nodash", "next_execution_date", "prev_ds", "prev_ds_nodash",
    "prev_execution_date", "prev_execution_date_success", "tomorrow_ds", "tomorrow_ds_nodash", "yesterday_ds",
    "yesterday_ds_nodash",
)  # fmt: skip
# These are there only for some operators, or only in callbacks.
OCCASIONAL = ("asset_state_store", "exception", "reason", "templates_dict")

CONTEXT_KEYS = frozenset(ALWAYS + DATED + AIRFLOW_2 + AIRFLOW_2_DATED + OCCASIONAL)
