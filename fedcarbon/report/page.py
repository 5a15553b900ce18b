"""Renders a template as one file, with its charts' data and their library inside.

A page extends `templates/base.html`, and is built from the macros of `templates/parts.html`, which it knows as `ui`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from fedcarbon import __version__
from fedcarbon.report.charts import Chart
from fedcarbon.report.wording import figure, number, percent, printable

_TEXT = ("title", "caption")


def render(
    template: str,
    path: Path,
    *,
    notes: Iterable[str] = (),
    synthetic: bool = False,
    citation: str | None = None,
    **context: Any,
) -> None:
    """Writes the `template` with its `context` to `path`. The other arguments are what every page says of its data."""
    environment = Environment(
        loader=PackageLoader("fedcarbon.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
    )
    environment.filters |= {"figure": figure, "number": number, "percent": percent, "encoded": _encoded}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals["ui"] = environment.get_template("parts.html").module
    library = (resources.files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    about = {"notes": list(notes), "synthetic": synthetic, "citation": citation, "version": __version__}
    pieces = environment.get_template(template).generate(library=library, about=about, **context)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(pieces)


def _encoded(chart: Chart) -> dict[str, Any]:
    """A chart as the data that `charts.js` draws, without its title and caption, which are in the page's text."""
    return {"kind": type(chart).__name__, **{key: item for key, item in _plain(chart).items() if key not in _TEXT}}


def _plain(value: Any) -> Any:
    """The value as compact JSON data."""
    if is_dataclass(value):
        return {key: _plain(item) for key, item in vars(value).items() if item is not None and item is not False}
    if isinstance(value, Mapping):
        return [[str(name), _plain(item)] for name, item in value.items()]
    if isinstance(value, str) or not isinstance(value, Iterable):
        return value
    if isinstance(value, Sequence) and value and is_dataclass(value[0]):
        return list(map(_plain, value))
    return _array(np.asarray(value if hasattr(value, "__array__") else list(value)))


def _array(values: np.ndarray) -> Any:
    if values.ndim > 1:
        return list(map(_array, values))
    if values.dtype.kind in "iub" or not len(values):
        return values.tolist()
    if values.dtype.kind == "M":
        seconds = values.astype("datetime64[s]").astype(np.int64)
        steps = np.diff(seconds, prepend=seconds[0])
        unit = int(np.gcd.reduce(steps)) or 1
        return {"start": int(seconds[0]), "unit": unit, "steps": (steps // unit).tolist()}
    items = values.tolist()
    if values.dtype.kind == "f" or all(isinstance(item, float | int | None) for item in items):
        return [_rounded(item) if item is not None and math.isfinite(item) else None for item in items]
    return list(map(str, items))


def _rounded(value: float) -> float:
    """Rounds to five figures, which are all that a chart can show."""
    rounded = float(f"{value:.5g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded
