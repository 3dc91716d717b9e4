import pytest
from evaluate_runs import Evaluate


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    return Evaluate(tmp_path, monkeypatch, capsys)
