"""The operator that ran a query before BigQueryInsertJobOperator replaced it."""

from collections.abc import Sequence
from typing import Any

from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook
from airflow.providers.google.cloud.operators.cloud_base import GoogleCloudBaseOperator

from dagctl.runtimes.airflow.legacy.arguments import accept
from dagctl.runtimes.airflow.legacy.google import BIGQUERY

# Each argument, and the field of a job's query that it sets.
_QUERY_FIELDS = {
    "encryption_configuration": "destinationEncryptionConfiguration",
    "maximum_billing_tier": "maximumBillingTier",
    "maximum_bytes_billed": "maximumBytesBilled",
    "priority": "priority",
    "query_params": "queryParameters",
    "schema_update_options": "schemaUpdateOptions",
    "time_partitioning": "timePartitioning",
    "udf_config": "userDefinedFunctionResources",
    "use_legacy_sql": "useLegacySql",
}
# These apply only to a query with a destination.
_DESTINATION_FIELDS = {
    "allow_large_results": "allowLargeResults",
    "create_disposition": "createDisposition",
    "flatten_results": "flattenResults",
    "write_disposition": "writeDisposition",
}


class BigQueryExecuteQueryOperator(GoogleCloudBaseOperator):  # type: ignore[misc]
    template_fields = ("sql", "destination_dataset_table", "labels", "query_params", "impersonation_chain")
    template_ext = (".sql",)

    def __init__(
        self,
        *,
        sql: str | Sequence[str],
        destination_dataset_table: str | None = None,
        write_disposition: str = "WRITE_EMPTY",
        create_disposition: str = "CREATE_IF_NEEDED",
        allow_large_results: bool = False,
        flatten_results: bool | None = None,
        use_legacy_sql: bool = True,
        priority: str = "INTERACTIVE",
        maximum_billing_tier: int | None = None,
        maximum_bytes_billed: float | None = None,
        udf_config: Any = None,
        schema_update_options: Any = None,
        query_params: Any = None,
        labels: Any = None,
        time_partitioning: Any = None,
        cluster_fields: Any = None,
        encryption_configuration: Any = None,
        api_resource_configs: Any = None,
        gcp_conn_id: str = "google_cloud_default",
        location: str | None = None,
        impersonation_chain: Any = None,
        impersonation_scopes: Any = None,
        job_id: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.sql = sql
        self.destination_dataset_table = destination_dataset_table
        self.write_disposition = write_disposition
        self.create_disposition = create_disposition
        self.allow_large_results = allow_large_results
        self.flatten_results = flatten_results
        self.use_legacy_sql = use_legacy_sql
        self.priority = priority
        self.maximum_billing_tier = maximum_billing_tier
        self.maximum_bytes_billed = maximum_bytes_billed
        self.udf_config = udf_config
        self.schema_update_options = schema_update_options
        self.query_params = query_params
        self.labels = labels
        self.time_partitioning = time_partitioning
        self.cluster_fields = cluster_fields
        self.encryption_configuration = encryption_configuration
        self.api_resource_configs = api_resource_configs
        self.gcp_conn_id = gcp_conn_id
        self.location = location
        self.impersonation_chain = impersonation_chain
        self.impersonation_scopes = impersonation_scopes
        self.job_id = job_id
        self.hook: Any = None
        self._job: Any = None

    def execute(self, context: Any) -> Any:
        """Runs each statement as a job. Returns the job's id, or a list of ids for a list of statements."""
        self.hook = self.hook or BigQueryHook(
            gcp_conn_id=self.gcp_conn_id,
            use_legacy_sql=self.use_legacy_sql,
            location=self.location,
            impersonation_chain=self.impersonation_chain,
            impersonation_scopes=self.impersonation_scopes,
        )
        self.job_id = self._run(self.sql) if isinstance(self.sql, str) else [*map(self._run, self.sql)]
        return self.job_id

    def on_kill(self) -> None:
        if self._job:
            self._job.cancel()

    def _run(self, sql: str) -> Any:
        self.log.info("Executing: %s", sql)
        self._job = self.hook.insert_job(
            configuration=self._configuration(sql), project_id=self.hook.project_id, nowait=True
        )
        self._job.result()
        return self._job.job_id

    def _configuration(self, sql: str) -> dict[str, Any]:
        fields = _QUERY_FIELDS | (_DESTINATION_FIELDS if self.destination_dataset_table else {})
        query = {field: value for name, field in fields.items() if (value := getattr(self, name)) is not None}
        query["query"] = sql
        if self.cluster_fields:
            query["clustering"] = {"fields": self.cluster_fields}
        if self.destination_dataset_table:
            parts = self.hook.split_tablename(self.destination_dataset_table, self.hook.project_id)
            query["destinationTable"] = dict(zip(("projectId", "datasetId", "tableId"), parts, strict=True))
            if "$" in self.destination_dataset_table:
                query["timePartitioning"] = {"type": "DAY", **(self.time_partitioning or {})}
        extra = self.api_resource_configs or {}
        labels = {"labels": self.labels} if self.labels else {}
        return {**extra, **labels, "query": {**query, **extra.get("query", {})}}


accept(BigQueryExecuteQueryOperator, BIGQUERY)
