"""The keyword arguments, and their way into the library's options."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from . import _native
from ._arrays import as_file, sample_sources

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class CompareOptions(TypedDict, total=False):
    dim: Mapping[str, int] | None
    shape: Mapping[str, Sequence[int | str]] | None
    input: Mapping[str, str | os.PathLike[str] | ArrayLike] | None
    tolerance: float | None
    set: Mapping[str, str | ArrayLike] | None
    samples: (
        str
        | os.PathLike[str]
        | Mapping[str, str | os.PathLike[str] | ArrayLike | Iterable[str | os.PathLike[str] | ArrayLike]]
        | Iterable[Mapping[str, ArrayLike] | str | os.PathLike[str]]
        | None
    )


class Options(CompareOptions, total=False):
    to: Literal["scan", "unroll", "loop", "native"]
    keep: str | Sequence[str] | None
    opset: int | None
    loops: bool
    roll: bool
    expose_state: bool | str | Sequence[str] | None
    quantize: Literal["int8", "w8a8", "w8a16"] | None
    min_snr: float | None
    freeze_initializers: bool
    verify: bool
    simplify: bool
    target: str | os.PathLike[str] | None
    save_samples: str | os.PathLike[str] | None
    allow_unsupported: bool
    outputs: str | Sequence[str] | None
    float: bool
    stream: str | Sequence[str] | Mapping[str, int] | None
    state: Mapping[str, str] | None
    sequence: bool
    stateless: bool


def _as_text(value: Any) -> str:  # noqa: ANN401
    """A number, or a list or array of them, as --set takes it."""
    plain = value.tolist() if hasattr(value, "tolist") else value
    return ",".join(map(_as_text, plain)) if isinstance(plain, list | tuple) else str(plain)


def _native_value(name: str, value: Any, cleanup: ExitStack) -> object:  # noqa: ANN401
    if name == "expose_state" and value is True:
        return []
    if name == "stream" and isinstance(value, Mapping):
        return [f"{key}={axis}" for key, axis in value.items()]
    if name in ("keep", "expose_state", "stream", "outputs"):
        return [value] if isinstance(value, str) else list(value) or None
    if name == "target":
        return os.fspath(value)
    if name == "set":
        return {key: _as_text(each) for key, each in value.items()}
    if name == "input":
        return {key: as_file(f"input[{key!r}]", each, cleanup) for key, each in value.items()}
    if name == "samples":
        return sample_sources(value, cleanup)
    return value


@contextmanager
def native_options(given: Mapping[str, object], known: type[CompareOptions]) -> Iterator[_native.Options]:
    options = _native.Options()
    with ExitStack() as cleanup:
        for name, value in given.items():
            if name not in known.__annotations__:
                raise TypeError(f"there is no option {name!r}; the options are {', '.join(known.__annotations__)}")
            try:
                native = None if value is None or value is False else _native_value(name, value, cleanup)
                if native is not None:
                    setattr(options, name, native)
            except (TypeError, AttributeError):
                raise TypeError(f"option {name} cannot be {value!r}") from None
        yield options
