"""`@frozen`: an immutable dataclass that is quick to define.

`@dataclass(frozen=True)` compiles six methods for each class, which for ours is a tenth of a small run. This compiles
only the constructor, and leaves it to mypy to see that no field is assigned. Records that the API hands out are
ordinary frozen dataclasses.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from operator import attrgetter
from typing import Any, dataclass_transform, overload


@overload
def frozen[T](cls: type[T], /) -> type[T]: ...
@overload
def frozen[T](*, eq: bool = True, kw_only: bool = False) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: Any = None, /, *, eq: bool = True, kw_only: bool = False) -> Any:
    """The class as a dataclass. It is compared and hashed by its fields, or without `eq` by identity."""
    if cls is None:
        return partial(frozen, eq=eq, kw_only=kw_only)
    cls.__doc__ = cls.__doc__ or cls.__name__  # Otherwise one is made from the signature, slowly.
    dataclass(cls, repr=False, eq=False, kw_only=kw_only)
    methods: dict[str, Callable[..., Any]] = {"__repr__": _repr}
    if eq:
        key = attrgetter("__class__", *(each.name for each in fields(cls) if each.compare))
        methods["__eq__"] = lambda self, other: key(self) == key(other) if type(other) is type(self) else NotImplemented
        methods["__hash__"] = lambda self: hash(key(self))
    for name, method in methods.items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
