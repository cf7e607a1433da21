import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("CORPUS_CACHE", str(directory))
    return directory / "rights"
