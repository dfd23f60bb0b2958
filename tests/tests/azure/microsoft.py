"""Usage: microsoft.py models|clients INPUT.json. Run by microsoft.rs."""

import enum
import json
import sys
import time
import types
import typing
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from azure.core import MatchConditions
from azure.core.credentials import AccessToken
from azure.core.exceptions import HttpResponseError
from azure.mgmt.compute import ComputeManagementClient
from azure.mgmt.compute import models as compute_models
from azure.mgmt.network import NetworkManagementClient
from azure.mgmt.network import models as network_models

MODELS = {
    "Vm": compute_models.VirtualMachine,
    "Disk": compute_models.Disk,
    "Nic": network_models.NetworkInterface,
}
# The simulator speaks plain HTTP on loopback.
PLAIN: dict[str, Any] = {"enforce_https": False}


def complaints(kind: Any, value: Any, path: str) -> Iterator[str]:
    """What is wrong with `value` as a request's `kind`. The models themselves accept anything."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        # Enumerations are written as "any string, or one of these"; only the latter will do.
        kinds = [it for it in arguments if it is not types.NoneType]
        yield from complaints(kinds[-1], value, path)
    elif origin is list and isinstance(value, list):
        for index, item in enumerate(value):
            yield from complaints(arguments[0], item, f"{path}[{index}]")
    elif origin is dict and isinstance(value, dict):
        for key, item in value.items():
            yield from complaints(arguments[1], item, f"{path}[{key}]")
    elif isinstance(value, dict) and hasattr(kind, "as_dict"):
        yield from field_complaints(kind, value, path)
    elif isinstance(kind, enum.EnumMeta):
        members: list[Any] = list(kind)
        if value not in [member.value for member in members]:
            yield f"{path}: {value!r} does not fit"
    elif type(value) is not kind:
        yield f"{path}: {value!r} does not fit"


def field_complaints(model: Any, value: dict[str, Any], path: str) -> Iterator[str]:
    package = sys.modules[model.__module__.rpartition(".")[0]]
    hints = typing.get_type_hints(model, localns={"_models": package})
    fields = model()._attr_to_rest_field.items()
    known = {field._rest_name: (name, field) for name, field in fields}
    for key, item in value.items():
        if key not in known:
            yield f"{path}.{key}: unknown field"
        elif known[key][1]._visibility == ["read"]:
            yield f"{path}.{key}: read-only"
        else:
            yield from complaints(hints[known[key][0]], item, f"{path}.{key}")


def check_models(documents: list[Any]) -> None:
    for index, (name, body) in enumerate(documents):
        for complaint in sorted(complaints(MODELS[name], body, str(index))):
            print(complaint)


class SimulatorCredential:
    """Signs in at the simulator, and nowhere else."""

    def __init__(self, url: str, secret: dict[str, str]) -> None:
        self.url = f"{url}/{secret['tenantID']}/oauth2/v2.0/token"
        self.secret = secret

    def get_token(self, *scopes: str, **_: Any) -> AccessToken:
        form = {
            "grant_type": "client_credentials",
            "client_id": self.secret["clientID"],
            "client_secret": self.secret["clientSecret"],
            "scope": scopes[0],
        }
        body = urllib.parse.urlencode(form).encode()
        with urllib.request.urlopen(self.url, body) as reply:
            token = json.load(reply)
        expiry = int(time.time()) + token["expires_in"]
        return AccessToken(token["access_token"], expiry)


def refusal(call: Callable[[], object]) -> str | None:
    try:
        call()
    except HttpResponseError as error:
        return error.error.code if error.error else None
    return None


def check_clients(given: dict[str, Any]) -> None:
    url, group, secret = given["url"], given["group"], given["secret"]
    account = (SimulatorCredential(url, secret), secret["subscriptionID"], url)
    compute = ComputeManagementClient(*account)
    vms, disks = compute.virtual_machines, compute.disks
    nics = NetworkManagementClient(*account).network_interfaces

    def make_parts() -> None:
        nic = nics.begin_create_or_update(group, "vm-nic", given["nic"], **PLAIN)
        assert nic.result().provisioning_state == "Succeeded"
        name = "vm-seed-1-data-disk"
        disk = disks.begin_create_or_update(group, name, given["disk"], **PLAIN)
        assert disk.result().disk_size_gb == 10

    def make_vm() -> object:
        only_new = {"match_condition": MatchConditions.IfMissing, **PLAIN}
        return vms.begin_create_or_update(group, "vm", given["vm"], **only_new).result()

    def statuses() -> list[str]:
        vm: Any = vms.get(group, "vm", expand="instanceView", **PLAIN)
        assert vm.time_created.year > 2000
        return [status.code for status in vm.instance_view.statuses]

    urn = ("sap", "gardenlinux", "greatest", "1.0.0")
    image: Any = compute.virtual_machine_images.get("westeurope", *urn, **PLAIN)
    assert image.plan.product == "gardenlinux"

    make_parts()
    make_vm()
    assert statuses() == ["ProvisioningState/succeeded", "PowerState/running"]
    nic: Any = nics.get(group, "vm-nic", **PLAIN)
    assert nic.virtual_machine.id == disks.get(group, "vm-os-disk", **PLAIN).managed_by
    assert refusal(lambda: nics.begin_delete(group, "vm-nic", **PLAIN)) == "NicInUse"
    vms.begin_delete(group, "vm", **PLAIN).result()
    assert refusal(statuses) == "ResourceNotFound"

    make_parts()
    assert refusal(make_vm) == "ZonalAllocationFailed"
    assert statuses() == ["ProvisioningState/failed/ZonalAllocationFailed"]
    assert refusal(make_vm) == "PreconditionFailed"
    vms.begin_delete(group, "vm", **PLAIN).result()
    nics.begin_delete(group, "vm-nic", **PLAIN).result()


if __name__ == "__main__":
    document = json.loads(Path(sys.argv[2]).read_text())
    if sys.argv[1] == "models":
        check_models(document)
    else:
        check_clients(document)
