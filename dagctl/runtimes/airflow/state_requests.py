"""Answers the runner's requests to the task's state store, and to an asset's."""

import json
from typing import Any

from airflow.sdk.exceptions import ErrorType
from airflow.sdk.execution_time import comms

from dagctl.core.model.json_values import json_object
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import AssetRef


class StateRequests:
    gateway: Gateway

    def GetTaskStateStore(self, request: Any) -> Any:
        text = self.gateway.state(request.key, None)
        if text is None:
            return comms.ErrorResponse(error=ErrorType.TASK_STORE_NOT_FOUND)
        return comms.TaskStateStoreResult(value=json.loads(text))

    def GetAssetStateStoreByName(self, request: Any) -> Any:
        text = self.gateway.state(request.key, _asset(request))
        if text is None:
            return comms.ErrorResponse(error=ErrorType.ASSET_STORE_NOT_FOUND)
        return comms.AssetStateStoreResult(value=json.loads(text))

    def _set(self, request: Any) -> None:
        [value] = json_object({request.key: request.value}, "state").values()
        self.gateway.set_state(request.key, json.dumps(value), _asset(request))

    def _delete(self, request: Any) -> None:
        self.gateway.set_state(request.key, None, _asset(request))

    def _clear(self, request: Any) -> None:
        self.gateway.clear_state(_asset(request))

    GetAssetStateStoreByUri = GetAssetStateStoreByName
    SetTaskStateStore = SetAssetStateStoreByName = SetAssetStateStoreByUri = _set
    DeleteTaskStateStore = DeleteAssetStateStoreByName = DeleteAssetStateStoreByUri = _delete
    ClearTaskStateStore = ClearAssetStateStoreByName = ClearAssetStateStoreByUri = _clear


def _asset(request: Any) -> AssetRef | None:
    name, uri = getattr(request, "name", ""), getattr(request, "uri", "")
    return AssetRef(name, uri) if name or uri else None
