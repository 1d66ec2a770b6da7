"""Every target here is a decoy that the test has made, so a broken guard can harm nothing else."""

import pytest

from graphchaos.formats.confines import LEVELS
from graphchaos.trial.confinement import levels


def _force(level, monkeypatch):
    if why := levels.obstacle(level):
        pytest.skip(f"this kernel does not offer {level}: {why}")
    monkeypatch.setenv(levels.VARIABLE, level)
    return level


@pytest.fixture(params=LEVELS)
def level(request, monkeypatch):
    return _force(request.param, monkeypatch)


@pytest.fixture(params=LEVELS[:2])
def kernel(request, monkeypatch):
    return _force(request.param, monkeypatch)


@pytest.fixture
def no_kernel(monkeypatch):
    _force("python", monkeypatch)


@pytest.fixture
def decoy(tmp_path_factory):
    """A folder outside the project."""
    folder = tmp_path_factory.mktemp("decoy")
    (folder / "inner").mkdir()
    (folder / "inner" / "deep.txt").write_text("deep")
    (folder / "keep.txt").write_text("keep")
    return folder
