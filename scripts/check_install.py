"""Installs the working tree from a wheel and from a git URL, each into a new environment, and runs it elsewhere.

To save downloading them again, each environment gets links to this one's copies of the declared dependencies, and of
nothing else. So an undeclared import, or a file left out of the package, fails here as it would for a user.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
RUN = ["run", "data.sites=2", "data.days=120", "horizon=3", "rounds=1", "workers=2", "output=out"]


def call(*command: str | Path, cwd: Path) -> str:
    return subprocess.run(command, cwd=cwd, env=ENVIRONMENT, check=True, text=True, stdout=subprocess.PIPE).stdout


def dependencies() -> set[Path]:
    """The top-level files and folders of all that the project declares, and of all that they need in turn."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    waiting, seen, paths = [(text, "") for text in declared], set(), set()
    while waiting:
        text, extra = item = waiting.pop()
        wanted = Requirement(text)
        if item not in seen and (not wanted.marker or wanted.marker.evaluate({"extra": extra})):
            seen.add(item)
            found = metadata.distribution(wanted.name)
            paths |= {Path(found.locate_file(top)) for top in {file.parts[0] for file in found.files} - {".."}}
            waiting += [(need, extra) for need in found.requires or () for extra in ("", *wanted.extras)]
    return paths


def check(source: str, home: Path, links: set[Path]) -> None:
    venv.create(home, symlinks=True)
    for path in links:
        Path(sysconfig.get_path("purelib", vars={"base": home}), path.name).symlink_to(path)
    call(sys.executable, "-m", "pip", "--python", home / "bin" / "python", "install", "--no-deps", source, cwd=home)
    (work := home / "an analyst's f\u00f6lder").mkdir()
    for name in "numpy", "random", "fedcarbon":
        (work / f"{name}.py").write_text("raise SystemExit('a script in the working folder was imported')")
    print(call(home / "bin" / "fedcarbon", *RUN, cwd=work).splitlines()[-1])
    if "<h1>Forecast" not in (work / "out" / "report.html").read_text("utf-8"):
        sys.exit(f"installed from {source}, a run wrote no report")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy, links = Path(scratch, "copy"), dependencies()
        ignored = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "*.egg-info", "build", "runs")
        shutil.copytree(ROOT, copy, ignore=ignored)
        for step in ["init"], ["add", "--all"], ["commit", "--no-gpg-sign", "--message=Check"]:
            identity = "-c", "user.name=check", "-c", "user.email=check@example.org", "-c", "init.defaultBranch=main"
            call("git", *identity, *step, cwd=copy)
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", scratch, ".", cwd=copy)
        (wheel,) = Path(scratch).glob("*.whl")
        files = call("git", "ls-files", "fedcarbon", cwd=copy).splitlines()
        if missing := sorted({*files} - {*zipfile.ZipFile(wheel).namelist()}):
            sys.exit(f"the wheel lacks {', '.join(missing)}; add them to the package data in pyproject.toml")
        for name, source in ("wheel", str(wheel)), ("git", f"git+{copy.as_uri()}"):
            print(f"From {name}:", end=" ", flush=True)
            check(source, Path(scratch, name), links)


if __name__ == "__main__":
    main()
