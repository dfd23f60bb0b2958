"""The services' configuration files. All paths are relative to the folder that they run in."""

import shutil
import sys
from collections.abc import Mapping
from configparser import RawConfigParser
from pathlib import Path

SERVICES = ("keystone", "placement", "glance", "neutron", "cinder", "nova")
ADMIN_PASSWORD = "admin-password"
# Each has the same services, on ports of its own. They call each other in the first.
REGIONS = {"plain": "http", "tls": "https"}
# Neutron's test mechanism binds the ports of this host.
COMPUTE_HOST = "host-ovs-no_filter"

Sections = dict[str, dict[str, object]]


def write(folder: Path, urls: Mapping[str, str]) -> None:
    """`urls` has the origin of each service in the first region."""
    admin: dict[str, object] = {
        "auth_type": "password",
        "auth_url": f"{urls['keystone']}/v3",
        "username": "admin",
        "password": ADMIN_PASSWORD,
        "project_name": "admin",
        "user_domain_id": "default",
        "project_domain_id": "default",
        "region_name": "plain",
    }
    for service, own in particular(folder, urls, admin).items():
        parser = RawConfigParser()
        parser.read_dict(common(service, admin))
        parser.read_dict(own)
        (folder / service).mkdir(exist_ok=True)
        name = "glance-api" if service == "glance" else service
        with (folder / service / f"{name}.conf").open("w") as file:
            parser.write(file)
        for paste in Path(sys.prefix, "etc", service).glob("*api-paste.ini"):
            shutil.copy(paste, folder / service)


def database(name: str) -> dict[str, object]:
    return {"connection": f"sqlite:///{name}.db?timeout=60", "sqlite_synchronous": False}


def common(service: str, admin: dict[str, object]) -> Sections:
    return {
        "DEFAULT": {
            "host": COMPUTE_HOST if service == "nova" else "localhost",
            "my_ip": "127.0.0.1",
            "state_path": service,
            "transport_url": "fake://",
            "log_options": False,
        },
        "database": database(service),
        "oslo_concurrency": {"lock_path": service},
        "keystone_authtoken": {
            **admin,
            "www_authenticate_uri": admin["auth_url"],
        },
        "service_user": {**admin, "send_service_user_token": True},
    }


def particular(
    folder: Path, urls: Mapping[str, str], admin: dict[str, object]
) -> dict[str, Sections]:
    return {
        "keystone": {
            "cache": {"backend": "dogpile.cache.memory"},
            "token": {"expiration": 86400},
            "identity": {"password_hash_rounds": 4},
            "fernet_tokens": {"key_repository": "keystone/fernet"},
            "fernet_receipts": {"key_repository": "keystone/fernet"},
            "credential": {"key_repository": "keystone/credential"},
        },
        "placement": {"placement_database": database("placement")},
        "glance": {
            "DEFAULT": {"enabled_backends": "files:file", "enabled_import_methods": "[]"},
            "paste_deploy": {
                "flavor": "keystone",
                "config_file": folder / "glance/glance-api-paste.ini",
            },
            "glance_store": {"default_backend": "files"},
            "files": {"filesystem_store_datadir": folder / "glance/images"},
            "os_glance_staging_store": {"filesystem_store_datadir": folder / "glance/staging"},
            "os_glance_tasks_store": {"filesystem_store_datadir": folder / "glance/tasks"},
        },
        "neutron": {
            "DEFAULT": {
                "core_plugin": "ml2",
                "api_paste_config": folder / "neutron/api-paste.ini",
                "dhcp_agent_notification": False,
                "notify_nova_on_port_status_changes": False,
                "notify_nova_on_port_data_changes": False,
                "rpc_workers": 0,
            },
            "ml2": {
                "type_drivers": "local",
                "tenant_network_types": "local",
                "mechanism_drivers": "test",
                "extension_drivers": "port_security",
            },
        },
        "cinder": {
            "DEFAULT": {
                "api_paste_config": folder / "cinder/api-paste.ini",
                "enabled_backends": "fake",
                "glance_api_servers": urls["glance"],
                "resource_query_filters_file": Path(sys.prefix, "etc/cinder/resource_filters.json"),
                "image_conversion_dir": "cinder",
            },
            "coordination": {"backend_url": f"file://{folder}/cinder"},
            "fake": {
                "volume_driver": "cinder.tests.fake_driver.FakeLoggingVolumeDriver",
                "target_helper": "fake",
            },
            "nova": admin,
        },
        "nova": {
            "DEFAULT": {
                "compute_driver": "fake.FakeDriver",
                "instances_path": "nova",
                "vif_plugging_is_fatal": False,
                "vif_plugging_timeout": 0,
                "block_device_allocate_retries_interval": 1,
            },
            "api_database": database("nova-api"),
            "glance": {"region_name": "plain"},
            "cinder": {"os_region_name": "plain"},
            "neutron": admin,
            "placement": admin,
            "vnc": {"enabled": False},
        },
    }
