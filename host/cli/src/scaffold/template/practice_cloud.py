"""The REST cloud that a new driver is written for, in memory and on loopback.

Usage: python3 practice_cloud.py [PORT]
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "practice-token"
PAGE_SIZE = 50

Server = dict[str, str]
Reply = tuple[int, object]

# Deleted servers stay here, so that their idempotency keys launch nothing.
servers_by_key: dict[str, Server] = {}


def create(key: str, body: bytes) -> Reply:
    try:
        wanted = json.loads(body)
        name, cluster, size = wanted["name"], wanted["cluster"], wanted["size"]
    except (ValueError, KeyError, TypeError):
        return 400, "name, cluster and size are required"
    if size == "huge":
        return 507, "no huge server is left"
    if size not in ("small", "large"):
        return 400, "size must be small or large"
    server = {
        "id": f"s{len(servers_by_key):08}",
        "name": name,
        "cluster": cluster,
        "state": "running",
        "createdAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    }
    return 201, servers_by_key.setdefault(key or server["id"], server)


def search(live: list[Server], query: dict[str, str]) -> Reply:
    found = [
        server
        for server in live
        if server["cluster"] == query.get("cluster")
        and server["name"] == query.get("name", server["name"])
        and server["id"] > query.get("after", "")
    ]
    page = found[: int(query.get("limit", PAGE_SIZE))]
    return 200, {"servers": page, "next": page[-1]["id"] if page != found else None}


class Handler(BaseHTTPRequestHandler):
    def route(self) -> Reply:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, "unknown token"
        url = urlsplit(self.path)
        live = [each for each in servers_by_key.values() if each["state"] != "deleted"]
        if (self.command, url.path) == ("POST", "/servers"):
            return create(self.headers.get("Idempotency-Key", ""), body)
        if (self.command, url.path) == ("GET", "/servers"):
            return search(live, dict(parse_qsl(url.query)))
        for server in live:
            if url.path == f"/servers/{server['id']}":
                if self.command == "DELETE":
                    server["state"] = "deleted"
                return 200, server
        return 404, "no such server"

    def answer(self) -> None:
        status, value = self.route()
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = answer


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8642
    cloud = HTTPServer(("127.0.0.1", port), Handler)
    print(f"Serving on http://127.0.0.1:{port}", flush=True)
    cloud.serve_forever()
