"""The fake cloud's API: each call is a POST of JSON that names Machines."""

import json
import os
from dataclasses import replace
from typing import Any

import transport
from componentize_py_types import Err
from wit_world.imports import driver_types as types

INVALID_ARGUMENT = 3
OUT_OF_RANGE = 11
UNAVAILABLE = 14
STATES = {"terminated": types.VmState.TERMINAL, "stopped": types.VmState.STOPPED}


def error(code: int, message: str, nothing_done: bool = False) -> types.Error:
    return types.Error(code, message, False, nothing_done, None, None, [], [])


def cluster(class_: types.Class) -> str:
    """The one field of `providerSpec`. Classes with the same cluster list the same VMs."""
    spec = json.loads(class_.provider_spec)
    name = spec.get("cluster") if isinstance(spec, dict) else None
    if not isinstance(name, str) or not name:
        raise Err(error(INVALID_ARGUMENT, "the cluster must be named", True))
    return name


def call(
    operation: str,
    class_: types.Class,
    machines: list[types.Machine],
    user_data: bytes = b"",
    after: str | None = None,
) -> Any:
    request = {
        "cluster": cluster(class_),
        "machines": [_target(machine) for machine in machines],
        "userData": user_data.decode(errors="replace"),
        "after": after,
    }
    url = os.environ.get("FAKE_CLOUD_URL")
    if not url:
        raise Err(error(INVALID_ARGUMENT, "env.FAKE_CLOUD_URL is not set", True))
    try:
        status, body = transport.post(
            f"{url}/{operation}", json.dumps(request).encode()
        )
        if status == 429:
            raise Err(replace(error(UNAVAILABLE, "too many requests"), throttled=True))
        reply = json.loads(body)
    except (ConnectionError, ValueError) as failure:
        raise Err(error(UNAVAILABLE, f"{operation}: {failure}")) from None
    if status != 200:
        raise Err(error(reply["code"], reply["message"], reply["nothingDone"]))
    return reply


def _target(machine: types.Machine) -> dict[str, str | None]:
    """The cloud looks by ID if there is one, else by name, and launches once per key."""
    vm_id = machine.provider_id and machine.provider_id.rpartition("/")[2]
    return {"name": machine.name, "key": machine.idempotency_key, "id": vm_id}


def provider_id(vm_id: str) -> str:
    return f"python:///local/{vm_id}"


def state(shown: dict[str, Any]) -> types.VmState:
    """A leftover NIC has no state, and counts as stopped."""
    return STATES.get(shown.get("state", "stopped"), types.VmState.RUNNING)


def vm(shown: dict[str, Any]) -> types.Vm:
    return types.Vm(
        provider_id=provider_id(shown["id"]),
        node_name=shown["nodeName"],
        addresses=[types.Address("InternalIP", shown["address"], [])],
        state=state(shown),
        reason=shown["reason"],
        reason_code=shown["reasonCode"],
        initialized=shown["initialized"],
        extensions=[],
    )
