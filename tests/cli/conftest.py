import pytest

from eigencut.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        assert main(command.split()) == status
        return "".join(capsys.readouterr())

    return run
