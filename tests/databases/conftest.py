import warnings

import pytest

from pslpy import PSLWarning


@pytest.fixture(autouse=True)
def in_an_empty_folder_with_no_stray_warning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error", PSLWarning)
        yield
