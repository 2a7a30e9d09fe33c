"""The public attributes of Airflow 2.11's and 3.3's `ti`, `dag_run` and `dag` that dagctl does not have.

Every other one works, with the same value in both runtimes.
"""

from dagctl.sdk.missing import NotProvided

_NO_DATABASE = (
    "There is no Airflow database. Use DagRun.find() and dag_run.get_task_instances() to read runs."
)
_SCHEDULERS = "The scheduler does this itself. Use `dagctl why DAG TASK RUN` to see what it decided."
_NO_WEB_SERVER = "It is for Airflow's web pages. Use `dagctl grid` or `dagctl show`."
_LOG = "Use the attribute log."

# For each object: what to do instead, and the attributes that this is the advice for.
INSTEAD = {
    "ti": {
        _NO_DATABASE: """
            clear_db_references dag_model ensure_dag filter_for_tis get_num_running_task_instances
            get_task_instance init_on_load insert_mapping metadata registry save_to_db ti_selector_condition
            updated_at
        """,
        _SCHEDULERS: """
            are_dependencies_met are_dependents_done check_and_change_state_before_execution
            emit_state_change_metric get_failed_dep_statuses init_run_context is_premature next_retry_datetime
            overwrite_params_with_dag_run_conf ready_for_retry refresh_from_task schedule_downstream_tasks
        """,
        "Use `dagctl test DAG TASK` to run one task.": "command_as_list dry_run generate_command raw run",
        "Raise an exception to fail the task, or use ti.set_state().": """
            error fetch_handle_failure_context handle_failure
        """,
        "Use ti.key to name the try, and ti.hostname for its machine.": """
            executor external_executor_id job_id pid queued_by_job queued_by_job_id run_as_user unixname
        """,
        "Use ti.start_date. `dagctl show` gives the time that a try spent queued.": "queued_dttm",
        "Use self.defer() in an operator on the Airflow runtime, or a sensor with mode='reschedule'.": """
            clear_next_method_args defer_task is_trigger_log_context next_kwargs next_method trigger
            trigger_id trigger_timeout triggerer_job
        """,
        "Use send_email(), or the task's email_on_failure.": "email_alert get_email_subject_content",
        "Read the fields of ti.task, which are rendered by the time that the task runs.": """
            executor_config get_rendered_k8s_spec get_rendered_template_fields render_k8s_pod_yaml
            rendered_task_instance_fields
        """,
        "Use context['exception'] and the traceback module.": "get_truncated_error_traceback",
        "Each try starts with no XComs. Use ti.xcom_push() to replace one.": "clear_xcom_data",
        "Use ti.duration, which is worked out from the start and the end.": "set_duration",
        "Use `dagctl mark --note` to leave a note, and `dagctl show` to read it.": "note task_instance_note",
        _LOG: "logger",
    },
    "dag_run": {
        _NO_DATABASE: """
            DEFAULT_DAGRUNS_TO_EXAMINE active_runs_of_dags creating_job creating_job_id dag_hash dag_model
            dag_run_note fetch_task_instance fetch_task_instances find_duplicate get_latest_runs get_run
            metadata registry serialized_dag updated_at validate_run_id
        """,
        _SCHEDULERS: """
            last_scheduling_decision next_dagruns_to_examine notify_dagrun_state_changed schedule_tis
            task_instance_scheduling_decisions update_state verify_integrity
        """,
        "Use dag_run.run_id.": "id",
        "Use dag_run.run_after or dag_run.start_date.": "queued_at",
        "A run takes its state from its tasks. Use set_state() on dag_run.get_task_instances().": "set_state",
        "Use context['triggering_asset_events'].": "consumed_dataset_events",
        "Use ti.log_url, which is the command that shows a log.": """
            get_db_log_template get_log_filename_template get_log_template log_template_id
        """,
        _LOG: "logger",
    },
    "dag": {
        _NO_DATABASE: """
            bulk_sync_to_db bulk_write_to_db deactivate_stale_dags deactivate_unknown_dags fetch_dagrun
            get_num_task_instances get_task_instances_before pickle pickle_id pickle_info sync_to_db
        """,
        _SCHEDULERS: """
            allow_future_exec_dates concurrency_reached execute_callback fetch_callback
            get_concurrency_reached handle_callback validate_executor_field validate_schedule_and_params
        """,
        _NO_WEB_SERVER: """
            default_view get_default_view get_tree_view iter_invalid_owner_links orientation tree_view
        """,
        "Use trigger_dag() or TriggerDagRunOperator, or `dagctl backfill`.": "create_dagrun run",
        "Use ti.set_state(None) on each task instance, or `dagctl clear`.": "clear clear_dags",
        "Use set_state() on dag_run.get_task_instances(), or `dagctl mark`.": """
            set_dag_runs_state set_task_group_state set_task_instance_state
        """,
        "Use dag.next_dagrun_info() or dag.get_run_dates().": """
            date_range get_next_data_interval is_fixed_time_schedule next_dagrun_after_date normalize_schedule
        """,
        "Use dag.doc_md.": "get_doc_md",
        "Use task groups, or dag.get_task().": "sub_dag",
        _LOG: "logger",
    },
}

# Airflow 3's own machinery. These work on the Airflow runtime, and the builtin runtime's error points there.
AIRFLOW_ONLY = {
    "ti": """
        axcom_pull axcom_push bundle_instance context_carrier dag_version_id get_dag
        get_relevant_upstream_map_indexes get_task_breadcrumbs id rendered_map_index sentry_integration
    """,
    "dag_run": "clear_number consumed_asset_events",
    "dag": """
        access_control add_result disable_bundle_versioning edge_info get_edge_info get_serialized_fields
        last_loaded partial partial_subset rerun_with_latest_version resolve_template_files set_edge_info
        tasks_upstream_of_teardowns validate validate_setup_teardown
    """,
}


def missing_attribute(owner: str, name: str) -> AttributeError:
    """Returns the error for an attribute that `ti`, `dag_run` or `dag` lacks."""
    for advice, names in INSTEAD[owner].items():
        if name in names.split():
            return AttributeError(f"dagctl has no {owner}.{name}. {advice}")
    if name in AIRFLOW_ONLY[owner].split():
        return NotProvided(f"{owner}.{name}")
    return AttributeError(f"{owner} has no attribute {name!r}")
