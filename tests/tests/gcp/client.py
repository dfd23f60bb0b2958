"""Usage: client.py INPUT.json. Drives the simulator with Google's client. Run by google.rs.

An operation's result() ignores the client's endpoint and calls Google. So this uses the *_unary
methods, polls by itself, and lets no socket leave loopback.
"""

import importlib
import json
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


def stay_on_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        if host != "127.0.0.1":
            raise SystemExit(f"{event} for {host}")


sys.addaudithook(stay_on_loopback)
# Only now, so that the hook covers them too.
compute = importlib.import_module("google.cloud.compute_v1")
errors = importlib.import_module("google.api_core.exceptions")
identity_pool = importlib.import_module("google.auth.identity_pool")
oauth = importlib.import_module("google.oauth2.credentials")
transport = importlib.import_module("google.auth.transport.requests")
service_account = importlib.import_module("google.oauth2.service_account")


def refused(kind: type[Exception], call: Callable[[], object]) -> None:
    try:
        call()
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


def workload_credentials(secret: dict[str, str], folder: Path) -> Any:
    config = json.loads(secret["credentialsConfig"])
    # The library impersonates only at Google's own address, so this workload has its own rights.
    del config["service_account_impersonation_url"]
    (folder / "token").write_text(secret["token"] + "-direct")
    config["credential_source"] = {"file": str(folder / "token")}
    return identity_pool.Credentials.from_info(config, scopes=SCOPES)


def main(path: Path) -> None:
    given = json.loads(path.read_text())
    zone = {"project": given["project"], "zone": given["zone"]}
    key = service_account.Credentials.from_service_account_info(given["key"], scopes=SCOPES)
    workload = workload_credentials(given["workload"], path.parent)
    options = {"api_endpoint": given["url"]}
    instances = compute.InstancesClient(credentials=workload, client_options=options)
    disks = compute.DisksClient(credentials=workload, client_options=options)
    operations = compute.ZoneOperationsClient(credentials=workload, client_options=options)
    # Given the key itself, a client would sign its own tokens and ask no token service.
    key.refresh(transport.Request())
    by_key = compute.InstancesClient(
        credentials=oauth.Credentials(key.token), client_options=options
    )

    def finish(operation: Any) -> Any:
        while operation.status != compute.Operation.Status.DONE:
            time.sleep(0.05)
            operation = operations.get(**zone, operation=operation.name)
        return operation

    # It refuses unknown members and wrong types.
    body = compute.Instance.from_json(json.dumps(given["vm"]))

    def insert(request_id: uuid.UUID) -> Any:
        request = {**zone, "instance_resource": body, "request_id": str(request_id)}
        return instances.insert_unary(request=request)

    failed = finish(insert(uuid.uuid4()))
    assert failed.error.errors[0].code == "ZONE_RESOURCE_POOL_EXHAUSTED", failed
    refused(errors.NotFound, lambda: instances.get(**zone, instance="vm"))

    request_id = uuid.uuid4()
    launch = finish(insert(request_id))
    assert not launch.error and launch.client_operation_id == str(request_id), launch
    assert insert(request_id).name == launch.name
    refused(errors.Conflict, lambda: insert(uuid.uuid4()))
    vm = instances.get(**zone, instance="vm")
    assert (vm.status, vm.id) == ("RUNNING", launch.target_id), vm
    assert vm.labels["team"] == "blue" and vm.disks[0].disk_size_gb == 50, vm

    pages = by_key.list(request={**zone, "max_results": 1}).pages
    assert [[it.name for it in page.items] for page in pages] == [["another"], ["vm"]]
    named = instances.list(request={**zone, "filter": 'name eq "(v|vm)"'})
    assert [it.name for it in named] == ["vm"]
    history = operations.list(request={**zone, "filter": 'targetLink eq ".*/instances/vm"'})
    assert [it.name for it in history] == [failed.name, launch.name]

    def relabel() -> Any:
        change = {"labels": {"team": "red"}, "label_fingerprint": vm.label_fingerprint}
        return instances.set_labels_unary(
            **zone, instance="vm", instances_set_labels_request_resource=change
        )

    finish(relabel())
    assert instances.get(**zone, instance="vm").labels == {"team": "red"}
    refused(errors.PreconditionFailed, relabel)
    disk = disks.get(**zone, disk="vm-1")
    change = {"labels": {"fate": "kept"}, "label_fingerprint": disk.label_fingerprint}
    finish(disks.set_labels_unary(**zone, resource="vm-1", zone_set_labels_request_resource=change))

    refused(errors.BadRequest, lambda: disks.delete_unary(**zone, disk="vm-1"))
    assert not finish(instances.delete_unary(**zone, instance="vm")).error
    kept = disks.list(request={**zone, "filter": 'labels.fate = "kept"'})
    assert [(it.name, list(it.users)) for it in kept] == [("vm-1", [])]
    assert not finish(disks.delete_unary(**zone, disk="vm-1")).error


main(Path(sys.argv[1]))
