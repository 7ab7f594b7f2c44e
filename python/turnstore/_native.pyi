from collections.abc import Callable
from typing import Any

__version__: str
MAX_REQUEST_BYTES: int

class Failure(Exception): ...

class Store:
    def __new__(
        cls,
        place: tuple[str, bool],
        config: tuple[str, ...],
        workspace: str | None,
        workspaces: dict[str, str],
        token_counter: Callable[[str], int] | None,
        bytes: tuple[int | None, int | None],
    ) -> Store: ...
    def respond(self, request: bytes) -> str: ...
    def request(self, request: bytes) -> dict[str, Any] | str: ...
    def close(self) -> None: ...

def take_warnings() -> list[str]: ...
