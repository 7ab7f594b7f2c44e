"""The optional packages."""

from importlib.util import find_spec


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        message = f"No module named {module!r}; install it with the extra turnstore[{extra}]"
        raise ModuleNotFoundError(message, name=module)
