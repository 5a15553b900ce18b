"""Renders a template as one file, with its charts' data and their library inside."""

from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from fedcarbon.report.wording import figure


def numbers(values: Iterable[float]) -> list[float | None]:
    """Four figures are all that a chart can show."""
    return [float(f"{value:.4g}") if np.isfinite(value) else None for value in values]


def render(template: str, path: Path, **context: Any) -> None:
    environment = Environment(loader=PackageLoader("fedcarbon.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters["figure"] = figure
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    library = (resources.files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    path.write_text(environment.get_template(template).render(library=library, **context), encoding="utf-8")
