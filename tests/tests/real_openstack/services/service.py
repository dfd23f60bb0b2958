"""What runs in a process of one service: `service.py NAME migrate ARGUMENT...`, or `NAME serve FD TLS_FD`."""

import os
import sqlite3
import ssl
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from settings import ADMIN_PASSWORD, database

OWNER = ["--keystone-user", str(os.getuid()), "--keystone-group", str(os.getgid())]
CELL0 = f"--database_connection={database('nova-cell0')['connection']}"
# The arguments of each service's `-manage` command. Each needs a process of its own.
MIGRATIONS: dict[str, list[list[str]]] = {
    "keystone": [
        ["db_sync"],
        ["fernet_setup", *OWNER],
        ["credential_setup", *OWNER],
        ["bootstrap", "--bootstrap-password", ADMIN_PASSWORD],
    ],
    "placement": [["db", "sync"]],
    "glance": [["db", "sync"]],
    "neutron": [[]],
    "cinder": [["db", "sync"]],
    "nova": [
        ["api_db", "sync"],
        ["cell_v2", "map_cell0", CELL0],
        ["cell_v2", "create_cell", "--name=cell1"],
        ["db", "sync"],
    ],
}


def stay_on_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    """The services have defaults that name other hosts."""
    if (
        event == "socket.connect"
        and isinstance(arguments[1], tuple)
        and arguments[1][0] != "127.0.0.1"
    ):
        raise OSError(f"{arguments[1]} is not on loopback")


def migrate(name: str, arguments: list[str]) -> None:
    if name == "neutron":
        # Its migrations do not run on SQLite.
        engine = import_module("sqlalchemy").create_engine(database(name)["connection"])
        import_module("neutron.db.migration.models.head").get_metadata().create_all(engine)
        return
    (command,) = entry_points(group="console_scripts", name=f"{name}-manage")
    sys.argv = [command.name, "--config-dir", name, *arguments]
    sys.exit(command.load()())


def write_one_at_a_time(name: str) -> None:
    """SQLite fails a transaction that begins to write while another does, so they take turns."""
    for path in Path().glob(f"{name}*.db"):
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("pragma journal_mode=wal")
    facade = import_module("oslo_db.sqlalchemy.enginefacade")
    scope = facade._TransactionContextManager._transaction_scope
    turn = threading.RLock()

    @contextmanager
    def scope_in_turn(manager: Any, context: Any) -> Iterator[Any]:
        with (
            turn if manager._mode is facade._WRITER else nullcontext(),
            scope(manager, context) as session,
        ):
            yield session

    facade._TransactionContextManager._transaction_scope = scope_in_turn


def load_nova() -> Any:
    """Without a broker, its workers must share the API's process."""
    application = import_module("nova.wsgi.osapi_compute").application
    create = import_module("nova.service").Service.create
    for worker in ("conductor", "scheduler", "compute"):
        rpc = import_module(f"nova.{worker}.rpcapi")
        create(
            binary=f"nova-{worker}",
            topic=rpc.RPC_TOPIC,
            topic_alt=getattr(rpc, "RPC_TOPIC_ALT", None),
        ).start()
    import_module("nova.objects.host_mapping").discover_hosts(
        import_module("nova.context").get_admin_context()
    )
    return application


def load_cinder() -> Any:
    sys.argv += ["--config-dir", "cinder"]
    application = import_module("cinder.wsgi.api").application
    driver = import_module("cinder.tests.fake_driver").FakeLoggingVolumeDriver
    driver.clone_image = lambda *_, **__: (None, True)
    driver.create_volume = lambda *_: None
    create = import_module("cinder.service").Service.create
    create(binary="cinder-scheduler").start()
    create(
        binary="cinder-volume", host="localhost@fake", service_name="fake", coordination=True
    ).start()
    return application


def load_neutron() -> Any:
    # The test mechanism's checks hold only within Neutron's unit tests.
    mechanism = import_module(
        "neutron.tests.unit.plugins.ml2.drivers.mechanism_test"
    ).TestMechanismDriver
    for method in list(vars(mechanism)):
        if method.startswith(("_check_", "update_port_")):
            setattr(mechanism, method, lambda *_: None)
    return import_module("neutron.wsgi.api").application


def serve(name: str, plain: int, tls: int) -> None:
    sys.argv = [name]
    if name in ("nova", "cinder"):
        import_module(f"{name}.monkey_patch").patch("threading")
    write_one_at_a_time(name)
    load = {"nova": load_nova, "cinder": load_cinder, "neutron": load_neutron}.get(name)
    application = load() if load else import_module(f"{name}.wsgi.api").application
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem")
    make_server = import_module("werkzeug.serving").make_server
    for socket, ssl_context in ((plain, None), (tls, context)):
        server = make_server(
            "127.0.0.1", 0, application, threaded=True, ssl_context=ssl_context, fd=socket
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()


def end_with_parent() -> None:
    """Standard input is a pipe from it, which closes even if it is killed."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    sys.addaudithook(stay_on_loopback)
    threading.Thread(target=end_with_parent, daemon=True).start()
    service, verb, *rest = sys.argv[1:]
    if verb == "migrate":
        migrate(service, rest)
    else:
        serve(service, *map(int, rest))
        threading.Event().wait()
