"""Reading a user's class as it is loaded, to notice when it has changed.

This reads bytecode, since a notebook's class has no source file, and a file may have been edited
since it was imported. Comments, docstrings and layout make no difference.
"""

import dataclasses
import dis
import functools
import hashlib
import inspect
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from kgjax.core.memo import once_each

_CONSTANTS = (bool, int, float, complex, str, bytes, tuple, type(None))
# Instructions that depend on how the source is laid out in lines.
_LAYOUT = ("NOP", "EXTENDED_ARG", "NOT_TAKEN", "JUMP_FORWARD")


def digest(part: type) -> str:
    """A digest of the class, and of the functions and constants in its module that it uses.

    It begins with the version of Python, since only digests of one version can be compared.
    """
    hashed = hashlib.sha256("\n".join(_tokens(part)).encode(errors="backslashreplace"))
    return f"{sys.implementation.cache_tag}:{hashed.hexdigest()[:16]}"


def has_changed(earlier: str, now: str) -> bool:
    """Whether two digests show that a class has changed."""
    return earlier != now and earlier.partition(":")[0] == now.partition(":")[0]


@once_each
def words(part: type) -> set[str]:
    """The attribute names and the strings in the code that `digest` covers."""
    return {token.strip("'") for token in _tokens(part)}


def _tokens(part: type) -> tuple[str, ...]:
    libraries = ("kgjax.", "flax.", "builtins.", "typing.", "abc.")
    own = [x for x in part.__mro__ if not f"{x.__module__}.".startswith(libraries)]
    modules, seen = {x.__module__ for x in own}, set()

    def of_value(value: Any) -> Iterator[str]:
        if isinstance(value, classmethod | staticmethod):
            value = value.__func__
        elif isinstance(value, property):
            value = value.fget
        value = inspect.unwrap(value) if callable(value) else value
        if isinstance(value, tuple):
            yield from (token for item in value for token in of_value(item))
        elif isinstance(value, _CONSTANTS):
            yield repr(value)
        elif isinstance(value, functools.partial):
            yield from of_value((value.func, value.args, tuple(value.keywords.items())))
        elif getattr(value, "__module__", None) not in modules or id(value) in seen:
            yield getattr(value, "__name__", "")
        elif isinstance(value, type):
            seen.add(id(value))
            yield from of_value((value.__bases__, _members(value)))
        elif inspect.isfunction(value):
            seen.add(id(value))
            used = {**value.__globals__, **inspect.getclosurevars(value).nonlocals}
            defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).items())
            yield from of_value(defaults)
            for token in _instructions(value.__code__):
                yield token
                if token in used and not token.startswith("__"):
                    yield from of_value(_frozen(used[token]) if token.isupper() else used[token])

    return tuple(of_value((part.__bases__, _members(part))))


def _members(cls: type) -> tuple[tuple[str, Any], ...]:
    """A class's own methods and constants. A setting's default is free to change."""
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    skipped = {"scope", "name", "parent", *(x.name for x in fields if "setting" in x.metadata)}
    return tuple(
        (name, _frozen(value) if name.isupper() else value)
        for name, value in sorted(vars(cls).items())
        if name not in skipped and (name == "__call__" or not name.startswith("__"))
        if not name.startswith("_")
        or name.isupper()
        or inspect.isroutine(value)
        or isinstance(value, int | float | str)
    )


def _frozen(value: Any) -> Any:
    """A constant's lists and dicts as tuples, without their arrays, which a cache may gain."""
    if type(value) not in (list, dict):
        return value
    items = value.items() if type(value) is dict else enumerate(value)
    return tuple((key, _frozen(x)) for key, x in items if not hasattr(x, "shape"))


def _instructions(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        name, value = instruction.opname, instruction.argval
        if isinstance(value, CodeType):
            yield from _instructions(value)
        elif "_FAST" in name:  # One instruction may stand for two on the same line.
            yield from value if isinstance(value, tuple) else [value]
        elif name not in _LAYOUT:
            yield name
            if instruction.opcode in dis.hasconst:
                yield repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)
            elif instruction.opcode not in dis.hasjump:
                yield str(value)
