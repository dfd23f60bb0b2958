"""A rootstock driver for the fake cloud. wit/driver.wit has the rules for each call."""

from typing import Any

import cloud
from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import driver_types as types

# In milliseconds.
LAG = 10_000
LOOK_AGAIN = types.Progress_Again(500)


class Machines(exports.Machines):
    def describe(self) -> types.Description:
        return types.Description(
            provider="python",
            version="0.1.0",
            hosts=[],
            max_batch=100,
            absence_window=LAG,
            deletion_window=LAG,
            extensions=[],
        )

    def validate_class(self, class_: types.Class) -> types.Validation:
        try:
            return types.Validation([], [], "python", cloud.cluster(class_), [])
        except Err as error:
            problem = types.Problem("providerSpec.cluster", error.value.message, [])
            return types.Validation([problem], [], "python", "", [])

    def create_machine(
        self, class_: types.Class, machine: types.Machine, launch: types.Launch
    ) -> types.CreateStep:
        found = []
        if machine.provider_id or not launch.known_absent:
            found = cloud.call("describe", class_, [machine])[0]
        if not found and machine.provider_id:
            # Its VM is not visible yet. Launching would make a second one.
            return types.CreateStep(LOOK_AGAIN, None, None, [])
        if not found:
            found = [cloud.call("launch", class_, [machine], launch.user_data)]
        if len(found) > 1:
            raise Err(_several(found))
        return types.CreateStep(types.Progress_Done(), cloud.vm(found[0]), None, [])

    def initialize_machine(
        self, class_: types.Class, machine: types.Machine
    ) -> types.InitializeStep:
        shown = cloud.call("initialize", class_, [machine])
        if shown is None:
            return types.InitializeStep(LOOK_AGAIN, [], None, [])
        addresses = cloud.vm(shown).addresses
        return types.InitializeStep(types.Progress_Done(), addresses, None, [])

    def get_machine_status(
        self, class_: types.Class, machines: list[types.Machine]
    ) -> list[types.MachineStatus]:
        return [_status(found) for found in cloud.call("describe", class_, machines)]

    def delete_machine(
        self, class_: types.Class, machine: types.Machine
    ) -> types.DeleteStep:
        gone = cloud.call("terminate", class_, [machine])
        if not gone:
            return types.DeleteStep(types.Deletion_NothingFound(), None, [])
        deleted = types.Deletion_Deleted([cloud.provider_id(it) for it in gone])
        return types.DeleteStep(deleted, None, [])

    def list_machines(self, class_: types.Class) -> list[types.ListedMachine]:
        pages = [cloud.call("list", class_, [])]
        while pages[-1]["next"]:
            pages.append(cloud.call("list", class_, [], after=pages[-1]["next"]))
        return [
            types.ListedMachine(
                provider_id=cloud.provider_id(shown["id"]),
                machine_name=shown["machine"],
                state=cloud.state(shown),
                created_at=shown["createdAt"],
                extensions=[],
            )
            for page in pages
            for shown in page["vms"] + page["leftovers"]
        ]

    def get_volume_ids(
        self, class_: types.Class, volumes: list[str]
    ) -> list[str | None]:
        return [None for _ in volumes]


def _status(found: list[dict[str, Any]]) -> types.MachineStatus:
    if len(found) > 1:
        return types.MachineStatus_Failed(_several(found))
    if found:
        return types.MachineStatus_Found(cloud.vm(found[0]))
    return types.MachineStatus_Absent()


def _several(found: list[dict[str, Any]]) -> types.Error:
    error = cloud.error(cloud.OUT_OF_RANGE, "several VMs bear this name")
    error.provider_ids = [cloud.provider_id(shown["id"]) for shown in found]
    return error
