"""Keeps users' text from running as a formula when a CSV file is opened."""

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")


def as_text(label: str) -> str:
    return f"'{label}" if label.startswith(_FORMULA) else label


def from_text(cell: str) -> str:
    return cell.removeprefix("'")
