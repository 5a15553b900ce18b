"""How far a run is, in a file that the ServerApp writes and the operator's commands read."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from fedcarbon.state import replacing


@dataclass(frozen=True)
class Standing:
    run: int  # Flower's number for it
    name: str = ""
    activity: str = "starting"
    done: float = 0.0  # the share of the activity

    def write(self, folder: Path) -> None:
        with replacing(_path(folder)) as scratch:
            scratch.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, folder: Path, run: int) -> "Standing":
        found = cls(**json.loads(_path(folder).read_text())) if _path(folder).exists() else None
        return found if found and found.run == run else cls(run)


def _path(folder: Path) -> Path:
    return folder / "state" / "progress.json"
