"""The same requests, sent to `turnstore serve`."""

import http.client
import ipaddress
import json
import os
import re
import time
import urllib.request
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from . import _native, _wire
from .errors import BadSettings, Forbidden, MustReopen, TooLarge, Unreachable

_WRITES = (
    *("append", "reset", "rewind", "pop"),
    *("begin_flush", "remember", "end_flush", "compact", "housekeep"),
    *("describe", "fork", "erase", "prune"),
)
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 2.0
_VISIBLE_ASCII = re.compile(r"[!-~]+")


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        has_extras = "@" in parts.netloc or parts.query or parts.fragment or parts.port == 0
        is_http = parts.scheme in ("http", "https") and _VISIBLE_ASCII.fullmatch(url)
        if is_http and parts.hostname and not has_extras:
            return parts.hostname
    except ValueError:
        pass
    # It is not quoted, since it may hold a password.
    raise BadSettings("the server's URL must be http://HOST:PORT or https://HOST:PORT")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _tokens(given: str | None) -> list[str]:
    """The tokens to try, with the runtime's before the administrator's."""
    names = ("TURNSTORE_TOKEN", "TURNSTORE_ADMIN_TOKEN")
    found = {"token": given} if given is not None else {it: os.getenv(it, "") for it in names}
    # As the server does, since a file of secrets leaves a line ending.
    found = {name: token.strip() for name, token in found.items()}
    for name, token in found.items():
        if token and not _VISIBLE_ASCII.fullmatch(token):
            raise BadSettings(f"{name}: it must be visible ASCII characters, with no spaces")
    return [token for token in found.values() if token] or [""]


def _is_reply(body: bytes) -> bool:
    try:
        match json.loads(body.decode()):
            case {"ok": True} | {"ok": False, "error": {"code": str(), "message": str()}}:
                return True
    except (ValueError, RecursionError):
        pass
    return False


class Remote:
    def __init__(self, url: str, token: str | None, timeout: float, retries: int) -> None:
        if retries < 0 or not timeout > 0:
            raise BadSettings("retries must be 0 or more, and timeout more than 0")
        # With only these handlers, no redirect is followed and no status is an exception.
        self._opener = urllib.request.OpenerDirector()
        if not _is_loopback(_host(url)):
            self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler())
        self._url = url.rstrip("/") + "/v1/requests"
        self._tokens, self._timeout, self._retries = _tokens(token), timeout, retries

    def respond(self, request: bytes) -> str:
        return self._post(request, self._tokens[-1])

    def request(self, request: Mapping[str, Any]) -> dict[str, Any]:
        if request.get("op") in _WRITES and request.get("key") is None:
            request = {**request, "key": uuid.uuid4().hex}
        body, pause = _wire.encode(request), _FIRST_PAUSE_SECONDS
        for _ in range(self._retries):
            try:
                return self._attempt(body)
            except (Unreachable, MustReopen):
                time.sleep(pause)
                pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        try:
            return self._attempt(body)
        except Unreachable as error:
            error.key = request.get("key")
            raise

    def close(self) -> None:
        """No connection outlives its request."""

    def _attempt(self, body: bytes) -> dict[str, Any]:
        # The server says which requests take the administrator's token.
        try:
            return _wire.result(self._post(body, self._tokens[0]))
        except Forbidden:
            if len(self._tokens) == 1:
                raise
        return _wire.result(self._post(body, self._tokens[1]))

    def _post(self, body: bytes, token: str) -> str:
        # The server hangs up on such a body, which would look like a fault of the network.
        if len(body) > _native.MAX_REQUEST_BYTES:
            raise TooLarge(
                f"the request has {len(body)} bytes; the limit is {_native.MAX_REQUEST_BYTES}"
            )
        post = urllib.request.Request(self._url, body, {"Content-Type": "application/json"})
        if token:
            post.add_header("Authorization", f"Bearer {token}")
        try:
            with self._opener.open(post, timeout=self._timeout) as response:
                reply: bytes = response.read()
        except (OSError, http.client.HTTPException) as cause:
            raise Unreachable(f"no reply from {self._url}: {cause}") from cause
        if not _is_reply(reply):
            raise Unreachable(f"{self._url} answered {response.status}, but not as turnstore does")
        return reply.decode()
