import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def written(content, name="data.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return written
