"""Fingerprints of code, so that a result is never reused after the code that made it has changed.

The user's own functions and classes are read as they are in memory, with the constants and other code that they name.
That covers a notebook, which has no file. An installed library counts by its name alone.
"""

import dis
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

_PACKAGE = Path(__file__).resolve().parents[1]
_PLAIN = (type(None), bool, int, float, complex, str, bytes, Path, range)
_BOOKKEEPING = ("__dataclass_fields__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl")


class Fingerprint:
    """Reads `value` and all that it refers to.

    Attributes:
        text: Differs whenever the code or the data in it does.
        modules: The user's own modules that define a part of it.
    """

    def __init__(self, value: object) -> None:
        self.modules: set[str] = set()
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, object]] = {}  # holding each object keeps its id from being used again
        self._add(value)
        self.text = self._hash.hexdigest()[:16]

    def _add(self, value: object) -> None:
        if isinstance(value, _PLAIN):
            self._hash.update(f"{value!r},".encode())
        elif isinstance(value, tuple | frozenset) or id(value) not in self._seen:
            if not isinstance(value, tuple | frozenset):
                self._seen[id(value)] = len(self._seen), value
            self._hash.update(f"{type(value).__name__}(".encode())
            for part in self._parts(value):
                self._add(part)
            self._hash.update(b")")
        else:
            self._add(self._seen[id(value)][0])

    def _parts(self, value: object) -> Iterator[object]:
        if isinstance(value, ModuleType):
            yield _package_mark(value.__name__)
        elif isinstance(value, FunctionType | type):
            yield from self._definition(value)
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_names, value.co_consts)
            imported = (one.argval for one in dis.get_instructions(value) if one.opname == "IMPORT_NAME")
            yield from map(_package_mark, filter(None, imported))
        elif isinstance(value, Mapping):
            yield from value.items()
        elif isinstance(value, list | tuple):
            yield from value
        elif isinstance(value, set | frozenset):
            yield from sorted(map(repr, value))
        elif hasattr(value, "__array__"):
            yield from _contents(value)
        else:
            yield type(value)
            yield from _attributes(value)

    def _definition(self, value: FunctionType | type) -> Iterator[object]:
        module = value.__module__ or "__main__"
        yield value.__qualname__
        if _is_library(module):
            yield _package_mark(module)
            yield _closure(value)  # a library's decorator holds the user's function there
            return
        self.modules.add(module)
        if isinstance(value, type):
            yield value.__bases__
            yield {name: one for name, one in vars(value).items() if name not in _BOOKKEEPING}
        else:
            yield from (value.__code__, value.__defaults__, value.__kwdefaults__, _closure(value))
            yield {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}


def of_class(kind: type) -> str:
    """The fingerprint of an entry of the catalog, which the workers import from its files. It includes our own code."""
    if _top(kind.__module__) == _PACKAGE.name:
        return _our_source()
    return Fingerprint((_our_source(), kind, _source(_top(kind.__module__)))).text


@cache
def _our_source() -> str:
    return _source(_PACKAGE.name)


def _source(name: str) -> str:
    """A hash of the Python files of a top-level module or package."""
    hashed = hashlib.sha256()
    for place in _places(name):
        for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            hashed.update(file.read_bytes())
    return hashed.hexdigest()


def _places(name: str) -> list[Path]:
    """The folders of a top-level package, or the file of a module. Code that was typed in has none."""
    if name == "__main__":
        return []
    spec = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    found = spec and (spec.submodule_search_locations or [spec.origin] * spec.has_location)
    return [Path(str(place)) for place in found or []]


def _top(module: str) -> str:
    return module.partition(".")[0]


def _is_library(module: str) -> bool:
    top = _top(module)
    if top != "__main__" and (top in sys.stdlib_module_names or top == _PACKAGE.name):
        return True
    homes = *site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")
    return any(place.is_relative_to(home) for place in _places(top) for home in homes)


def _package_mark(module: str) -> str:
    """A library's name; or for the user's own module its source, of which any part may be used."""
    return module if _is_library(module) else f"{module} {_source(_top(module))}"


def _names(code: CodeType) -> Iterator[str]:
    yield from (one.argval for one in dis.get_instructions(code) if one.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _closure(value: object) -> list[object]:
    cells = value.__closure__ or () if isinstance(value, FunctionType) else ()
    return [cell.cell_contents for cell in cells if "empty" not in repr(cell)]


def _contents(array: object) -> Iterator[object]:
    """Of a NumPy array, a tensor or a table."""
    import numpy as np

    values = np.asarray(array.detach().cpu() if hasattr(array, "detach") else array)
    yield from (values.shape, getattr(array, "requires_grad", None))
    yield repr(values.tolist()) if values.dtype.hasobject else hashlib.sha256(values.tobytes()).digest()


def _attributes(value: object) -> Iterator[object]:
    if isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, MethodType | staticmethod | classmethod):
        yield from (value.__func__, getattr(value, "__self__", None))
    elif isinstance(value, property | cached_property):
        yield value.fget if isinstance(value, property) else value.func
    elif _top(type(value).__module__) in sys.stdlib_module_names - {
        "__main__",
        "types",
        "argparse",
        "functools",
        "enum",
    }:
        yield repr(value).partition(" at 0x")[0]  # such as a logger, whose insides reach the whole process
    else:
        yield getattr(value, "__dict__", None) or repr(value).partition(" at 0x")[0]
