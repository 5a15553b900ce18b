"""Times whole commands beside a baseline, in turn, and prints the ratios and the peak memory.

Usage: python scripts/time_runs.py DATA TEST_START 'BASELINE COMMAND' [--repeats 3]
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median


def memory(pid: int) -> int:
    """Resident bytes of a process and its descendants, on Linux."""
    with suppress(OSError):
        children = [
            int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
        ]
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 + sum(map(memory, children))
    return 0


def measure(command: list[str]) -> tuple[float, int]:
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, memory(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
    if process.returncode:
        sys.exit(f"{shlex.join(command)} failed")
    return time.perf_counter() - start, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("test_start")
    parser.add_argument("baseline")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    ours = [sys.executable, "-m", "fedcarbon"]
    run = [*ours, "run", f"data.path={options.data}", f"test_start={options.test_start}"]
    found: dict[str, list[tuple[float, int]]] = {}
    for _ in range(options.repeats):
        with tempfile.TemporaryDirectory() as folder:
            commands = {
                "baseline": shlex.split(options.baseline),
                "run": [*run, f"output={folder}/run"],
                "run horizon=1": [*run, "horizon=1", f"output={folder}/one"],
                "forecast": [*ours, "forecast", f"run={folder}/run", f"output={folder}/forecast"],
                "update": [*ours, "update", f"run={folder}/run", f"output={folder}/update"],
                "--help": [*ours, "--help"],
            }
            for name, command in commands.items():
                found.setdefault(name, []).append(measure(command))
    seconds = {name: median(took for took, _ in results) for name, results in found.items()}
    for name, results in found.items():
        peak = max(held for _, held in results) / 1e9
        print(
            f"{name:14} {seconds[name]:6.1f} s {seconds['baseline'] / seconds[name]:7.1f} times as fast {peak:5.1f} GB"
        )


if __name__ == "__main__":
    main()
