"""Times the default deployment beside an earlier release's, on the same data and machine. Nothing else should run.

Usage: python scripts/time_deployment.py DATA CHECKOUT [KEY=VALUE ...]

CHECKOUT is a folder with the earlier release's source. Each release runs its own rehearsal without faults, with its own
defaults, and so this needs what the rehearsal needs. The time is that of `deploy run`, once the sites are connected.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
TARGET = 0.5


def seconds(checkout: Path, data: Path, settings: list[str]) -> float:
    command = [sys.executable, checkout / "scripts/rehearse_deployment", "--no-faults", "--data", data, *settings]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    print(checkout, output, sep="\n", flush=True)
    return float(re.findall(r"exchanges, (\d+) s", output)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="as for `fedcarbon run`")
    options = parser.parse_args()
    now, before = (seconds(one.resolve(), options.data.resolve(), options.settings) for one in (HERE, options.checkout))
    print(f"{now:.0f} s against {before:.0f} s: {now / before:.2f} times as long; the target is at most {TARGET}")


if __name__ == "__main__":
    main()
