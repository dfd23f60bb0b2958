"""One blocking POST over wasi:http. The sandbox has no sockets, so urllib cannot do it."""

from urllib.parse import urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import http_types as http
from wit_world.imports import outgoing_handler
from wit_world.imports.streams import StreamError_Closed

# The most that WASI lets one blocking write carry.
CHUNK = 4096


def post(url: str, body: bytes) -> tuple[int, bytes]:
    """Gives the reply's status and body, or raises ConnectionError."""
    parts = urlsplit(url)
    headers = [
        ("content-type", b"application/json"),
        ("content-length", str(len(body)).encode()),
    ]
    try:
        request = http.OutgoingRequest(http.Fields.from_list(headers))
        request.set_method(http.Method_Post())
        secure = parts.scheme == "https"
        request.set_scheme(http.Scheme_Https() if secure else http.Scheme_Http())
        request.set_authority(parts.netloc)
        request.set_path_with_query(parts.path)
        outgoing = request.body()
        pending = outgoing_handler.handle(request, None)
        _write(outgoing, body)
        with pending.subscribe() as ready:
            ready.block()
        match pending.get():
            case Ok(Ok(response)):
                return response.status(), _read(response)
            case failure:
                raise ConnectionError(f"no reply from {parts.netloc}: {failure}")
    except Err as error:
        raise ConnectionError(f"cannot reach {parts.netloc}: {error.value}") from None


def _write(outgoing: http.OutgoingBody, body: bytes) -> None:
    with outgoing.write() as stream:
        for start in range(0, len(body), CHUNK):
            stream.blocking_write_and_flush(body[start : start + CHUNK])
    http.OutgoingBody.finish(outgoing, None)


def _read(response: http.IncomingResponse) -> bytes:
    body = bytearray()
    with response.consume() as incoming, incoming.stream() as stream:
        while True:
            try:
                body += stream.blocking_read(64 * 1024)
            except Err as error:
                if isinstance(error.value, StreamError_Closed):
                    return bytes(body)
                raise
