import pytest

from fedcarbon.cli.main import main


@pytest.fixture
def deploy(tmp_path, monkeypatch, capsys):
    """Runs an action in a folder of the test's own, and returns its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        code = main(["deploy", *map(str, arguments)])
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def refused(deploy):
    """Runs an action that must fail as a user's mistake, and returns its one line."""

    def run(*arguments):
        code, output = deploy(*arguments)
        assert code == 2 and len(output.splitlines()) == 1, output
        return output

    return run
