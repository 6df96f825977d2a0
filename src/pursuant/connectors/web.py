"""One HTTP request, to exactly the address given: no redirect, no proxy, a bounded reply."""

from __future__ import annotations

import http.client
import os
import socket
import ssl
from collections.abc import Mapping
from contextlib import closing
from functools import cache
from urllib.parse import quote, urlsplit

from pursuant.connectors.deadline import too_slow, within
from pursuant.connectors.environment import Unavailable

_tls = cache(ssl.create_default_context)


def request(
    url: str, headers: Mapping[str, str], timeout: float, body: bytes | None = None, limit: int = 0
) -> tuple[int, bytes]:
    """A POST if there is a body. The reply is read only if it is a 200 and `limit` allows any."""
    sockets: list[socket.socket] = []

    def exchange() -> tuple[int, bytes]:
        connection, target = _connection(url, timeout)
        with closing(connection):
            connection.connect()
            sockets.append(connection.sock)
            sent = {"User-Agent": "pursuant", **headers}
            connection.request("GET" if body is None else "POST", target, body, sent)
            with connection.getresponse() as reply:
                return reply.status, _read(reply, limit) if limit and reply.status == 200 else b""

    # Only our own words go on: a library's error may quote the address or a header.
    try:
        return within(timeout, exchange, lambda: sockets[0].shutdown(socket.SHUT_RDWR))
    except TimeoutError:
        raise too_slow(timeout) from None
    except ssl.SSLError as error:
        raise Unavailable(f"TLS failed: {getattr(error, 'reason', None)}") from None
    except socket.gaierror:
        raise Unavailable("the host's name was not found") from None
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else "closed with no reply"
        raise Unavailable(f"the connection failed: {cause}") from None
    except (ValueError, http.client.InvalidURL):
        raise Unavailable("the address or a header is not valid HTTP") from None
    except http.client.HTTPException:
        raise Unavailable("the reply is cut short, or is not HTTP") from None


def _connection(url: str, timeout: float) -> tuple[http.client.HTTPConnection, str]:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise Unavailable("the address must be http(s)://HOST/..., with no user")
    target = quote(
        (parts.path or "/") + f"?{parts.query}" * bool(parts.query), "%/?=&:@!$'()*+,;[]"
    )
    if parts.scheme == "http":
        return http.client.HTTPConnection(parts.netloc, timeout=timeout), target
    return http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=_tls()), target


def _read(reply: http.client.HTTPResponse, limit: int) -> bytes:
    data = reply.read(limit + 1)
    if len(data) > limit:
        raise Unavailable(f"the reply is over {limit:,} bytes")
    if reply.length:
        raise Unavailable("the reply is cut short")
    return data
