"""The operators that created tables before BigQueryCreateTableOperator replaced them."""

from typing import Any

from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook
from airflow.providers.google.cloud.operators.bigquery import BigQueryCreateTableOperator

from dagctl.runtimes.airflow.legacy.arguments import accept
from dagctl.runtimes.airflow.legacy.google import BIGQUERY


class BigQueryCreateEmptyTableOperator(BigQueryCreateTableOperator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        table_resource: Any = None,
        schema_fields: Any = None,
        time_partitioning: Any = None,
        cluster_fields: Any = None,
        labels: Any = None,
        view: Any = None,
        materialized_view: Any = None,
        encryption_configuration: Any = None,
        exists_ok: bool | None = None,
        **kwargs: Any,
    ) -> None:
        parts = {
            "schema": schema_fields and {"fields": schema_fields},
            "timePartitioning": time_partitioning,
            "clustering": cluster_fields and {"fields": cluster_fields},
            "labels": labels,
            "view": view,
            "materializedView": materialized_view,
            "encryptionConfiguration": encryption_configuration,
        }
        if exists_ok is not None:
            kwargs["if_exists"] = "ignore" if exists_ok else "log"
        super().__init__(table_resource=table_resource or _given(parts), **kwargs)


class BigQueryCreateExternalTableOperator(BigQueryCreateTableOperator):  # type: ignore[misc]
    template_fields = (
        *BigQueryCreateTableOperator.template_fields,
        "bucket",
        "source_objects",
        "schema_object",
        "gcs_schema_bucket",
        "destination_project_dataset_table",
    )

    def __init__(
        self,
        *,
        table_resource: Any = None,
        bucket: str | None = None,
        source_objects: Any = None,
        destination_project_dataset_table: str | None = None,
        schema_fields: Any = None,
        schema_object: str | None = None,
        gcs_schema_bucket: str | None = None,
        source_format: str = "CSV",
        autodetect: bool = False,
        compression: str = "NONE",
        skip_leading_rows: int = 0,
        field_delimiter: str = ",",
        max_bad_records: int = 0,
        quote_character: str | None = None,
        allow_quoted_newlines: bool = False,
        allow_jagged_rows: bool = False,
        labels: Any = None,
        **kwargs: Any,
    ) -> None:
        if not (table_resource or (bucket and source_objects and destination_project_dataset_table)):
            raise ValueError(
                "Give table_resource, or bucket, source_objects and destination_project_dataset_table."
            )
        csv = {
            "skipLeadingRows": skip_leading_rows,
            "fieldDelimiter": field_delimiter,
            "quote": quote_character,
            "allowQuotedNewlines": allow_quoted_newlines,
            "allowJaggedRows": allow_jagged_rows,
        }
        source = {
            "sourceFormat": source_format.upper(),
            "autodetect": autodetect,
            "compression": compression.upper(),
            "maxBadRecords": max_bad_records,
            "csvOptions": _given(csv) if source_format.upper() == "CSV" else None,
        }
        parts = {
            "externalDataConfiguration": _given(source),
            "schema": schema_fields and {"fields": schema_fields},
            "labels": labels,
        }
        super().__init__(
            dataset_id="",
            table_id="",
            table_resource=table_resource or _given(parts),
            if_exists="ignore",
            **kwargs,
        )
        self.bucket, self.source_objects = bucket, source_objects
        self.schema_object, self.gcs_schema_bucket = schema_object, gcs_schema_bucket
        self.destination_project_dataset_table = destination_project_dataset_table

    def execute(self, context: Any) -> None:
        """The table's name and its sources are known only once the templates have been rendered."""
        if reference := self.table_resource.get("tableReference"):
            names = [reference.get(key) for key in ("projectId", "datasetId", "tableId")]
        else:
            hook = BigQueryHook(gcp_conn_id=self.gcp_conn_id, impersonation_chain=self.impersonation_chain)
            names = hook.split_tablename(self.destination_project_dataset_table, hook.project_id)
            uris = [f"gs://{self.bucket}/{name}" for name in self.source_objects]
            self.table_resource["externalDataConfiguration"]["sourceUris"] = uris
            if self.schema_object and "schema" not in self.table_resource:
                self.gcs_schema_object = f"gs://{self.gcs_schema_bucket or self.bucket}/{self.schema_object}"
        self.project_id, self.dataset_id, self.table_id = names
        super().execute(context)


def _given(parts: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parts.items() if value is not None}


accept(BigQueryCreateEmptyTableOperator, BIGQUERY)
accept(BigQueryCreateExternalTableOperator, BIGQUERY)
