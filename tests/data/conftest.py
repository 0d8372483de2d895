import warnings

import pytest

from pslpy import PSLWarning


@pytest.fixture(autouse=True)
def unexpected_warnings_fail():
    with warnings.catch_warnings():
        warnings.simplefilter("error", PSLWarning)
        yield


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Writes files into an empty working folder, so that messages name them briefly."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return "."

    return write
