import pytest

from graphchaos.common.errors import UsageError
from graphchaos.scenario import load_scenario


@pytest.fixture
def load(project):
    """Loads text or bytes, from beside an empty agent.py."""
    project.write("agent.py", "")

    def load(content, name="s.yaml"):
        file = project.write(name, content if isinstance(content, str) else "")
        if isinstance(content, bytes):
            file.write_bytes(content)
        return load_scenario(file)

    return load


@pytest.fixture
def refusal(load, project):
    """The message with which a file is refused, without its folder."""

    def refusal(content, name="s.yaml"):
        with pytest.raises(UsageError) as raised:
            load(content, name)
        return str(raised.value).replace(f"{project.root}/", "")

    return refusal
