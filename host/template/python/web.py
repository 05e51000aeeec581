"""GET on wasi:http. The host adds credentials, follows redirects and retries."""

from urllib.parse import urlsplit

from componentize_py_types import Err
from wit_world.imports import outgoing_handler
from wit_world.imports import wasi_http_types as http
from wit_world.imports.cas_getter_types import Error, ErrorKind
from wit_world.imports.streams import StreamError_Closed

PIECE = 256 << 10

KINDS = {401: ErrorKind.UNAUTHORIZED, 403: ErrorKind.UNAUTHORIZED, 404: ErrorKind.NOT_FOUND}


def get(url):
    """Yields the pieces of a successful response's body."""
    response = send(url)
    if (status := response.status()) != 200:
        kind = KINDS.get(status, ErrorKind.UNAVAILABLE)
        raise Err(Error(kind, f"HTTP {status} from {url}", "check the name and the version"))
    with response.consume() as body, body.stream() as stream:
        try:
            while True:
                yield stream.blocking_read(PIECE)
        except Err as end:
            if not isinstance(end.value, StreamError_Closed):
                raise unavailable(url)


def send(url):
    parts = urlsplit(url)
    request = http.OutgoingRequest(http.Fields())
    request.set_scheme(http.Scheme_Http() if parts.scheme == "http" else http.Scheme_Https())
    request.set_authority(parts.netloc)
    request.set_path_with_query(parts.path + (parts.query and f"?{parts.query}"))
    pending = outgoing_handler.handle(request, None)
    with pending.subscribe() as ready:
        ready.block()
    outcome = pending.get().value
    if isinstance(outcome, Err):
        raise unavailable(url)
    return outcome.value


def unavailable(url):
    """The host shows its own account of the failed request in place of this one."""
    return Err(Error(ErrorKind.UNAVAILABLE, f"cannot get {url}", None))
