"""The public attributes of real Airflow 2.11's and 3.3's objects together, as `dir` lists them."""

ATTRIBUTES = {
    "ti": """
        are_dependencies_met are_dependents_done axcom_pull axcom_push bundle_instance
        check_and_change_state_before_execution clear_db_references clear_next_method_args clear_xcom_data
        command_as_list context_carrier current_state custom_operator_name dag_id dag_model dag_run
        dag_version_id defer_task dry_run duration email_alert emit_state_change_metric end_date ensure_dag
        error execution_date executor executor_config external_executor_id fetch_handle_failure_context
        filter_for_tis generate_command get_dag get_dagrun get_dagrun_state get_dr_count
        get_email_subject_content get_failed_dep_statuses get_first_reschedule_date
        get_num_running_task_instances get_previous_dagrun get_previous_execution_date get_previous_start_date
        get_previous_ti get_relevant_upstream_map_indexes get_rendered_k8s_spec get_rendered_template_fields
        get_task_breadcrumbs get_task_instance get_task_states get_template_context get_ti_count
        get_truncated_error_traceback handle_failure hostname id init_on_load init_run_context insert_mapping
        is_eligible_to_retry is_mapped is_premature is_trigger_log_context job_id key log log_url logger
        logical_date map_index mark_success_url max_tries metadata next_kwargs next_method next_retry_datetime
        next_try_number note operator operator_name overwrite_params_with_dag_run_conf pid pool pool_slots
        prev_attempted_tries previous_start_date_success previous_ti previous_ti_success priority_weight queue
        queued_by_job queued_by_job_id queued_dttm raw ready_for_retry refresh_from_db refresh_from_task
        registry render_k8s_pod_yaml render_templates rendered_map_index rendered_task_instance_fields run
        run_as_user run_id save_to_db schedule_downstream_tasks sentry_integration set_duration set_state
        start_date state stats_tags task task_display_name task_id task_instance_note test_mode
        ti_selector_condition trigger trigger_id trigger_timeout triggerer_job try_number unixname updated_at
        xcom_pull xcom_push
    """,
    "dag_run": """
        DEFAULT_DAGRUNS_TO_EXAMINE active_runs_of_dags clear_number conf consumed_asset_events
        consumed_dataset_events creating_job creating_job_id dag dag_hash dag_id dag_model dag_run_note
        data_interval_end data_interval_start end_date execution_date external_trigger fetch_task_instance
        fetch_task_instances find find_duplicate generate_run_id get_dag get_db_log_template get_latest_runs
        get_log_filename_template get_log_template get_previous_dagrun get_previous_scheduled_dagrun get_run
        get_state get_task_instance get_task_instances id is_backfill last_scheduling_decision log
        log_template_id logger logical_date metadata next_dagruns_to_examine note notify_dagrun_state_changed
        partition_date partition_key queued_at refresh_from_db registry run_after run_id run_type schedule_tis
        serialized_dag set_state start_date state stats_tags task_instance_scheduling_decisions task_instances
        team_name triggering_user_name update_state updated_at validate_run_id verify_integrity
    """,
    "dag": """
        access_control add_result add_task add_tasks allow_future_exec_dates allowed_run_types auto_register
        bulk_sync_to_db bulk_write_to_db catchup check_cycle clear clear_dags cli concurrency
        concurrency_reached create_dagrun dag_display_name dag_id dagrun_timeout date_range
        deactivate_stale_dags deactivate_unknown_dags deadline default_args default_view description
        disable_bundle_versioning doc_md edge_info end_date execute_callback fail_fast fail_stop
        fetch_callback fetch_dagrun fileloc filepath folder following_schedule full_filepath get_active_runs
        get_concurrency_reached get_dagrun get_dagruns_between get_default_view get_doc_md get_edge_info
        get_is_active get_is_paused get_last_dagrun get_latest_execution_date get_next_data_interval
        get_num_active_runs get_num_task_instances get_run_data_interval get_run_dates get_serialized_fields
        get_task get_task_instances get_task_instances_before get_template_env get_tree_view handle_callback
        has_dag_runs has_on_failure_callback has_on_success_callback has_task has_task_group
        infer_automated_data_interval is_fixed_time_schedule is_paused is_paused_upon_creation is_subdag
        iter_dagrun_infos_between iter_invalid_owner_links jinja_environment_kwargs last_loaded
        latest_execution_date leaves log logger max_active_runs max_active_tasks
        max_consecutive_failed_dag_runs next_dagrun_after_date next_dagrun_info normalize_schedule
        normalized_schedule_interval on_failure_callback on_success_callback orientation owner owner_links
        param params parent_dag partial partial_subset pickle pickle_id pickle_info previous_schedule
        relative_fileloc render_template_as_native_obj rerun_with_latest_version resolve_template_files roots
        run safe_dag_id schedule schedule_interval set_dag_runs_state set_dependency set_edge_info
        set_task_group_state set_task_instance_state sla_miss_callback start_date sub_dag subdags sync_to_db
        tags task task_count task_dict task_group task_group_dict task_ids tasks tasks_upstream_of_teardowns
        teardowns template_searchpath template_undefined test timetable timezone topological_sort tree_view
        user_defined_filters user_defined_macros validate validate_executor_field validate_schedule_and_params
        validate_setup_teardown
    """,
    "context": """
        asset_state_store conf conn dag dag_run data_interval_end data_interval_start ds ds_nodash exception
        execution_date expanded_ti_count inlet_events inlets logical_date macros map_index_template next_ds
        next_ds_nodash next_execution_date outlet_events outlets params partition_date partition_key
        prev_data_interval_end_success prev_data_interval_start_success prev_ds prev_ds_nodash
        prev_end_date_success prev_execution_date prev_execution_date_success prev_start_date_success reason
        run_id task task_instance task_instance_key_str task_reschedule_count task_state_store templates_dict
        test_mode ti tomorrow_ds tomorrow_ds_nodash triggering_asset_events triggering_dataset_events
        try_number ts ts_nodash ts_nodash_with_tz var yesterday_ds yesterday_ds_nodash
    """,
}
