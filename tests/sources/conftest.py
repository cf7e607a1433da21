import pytest

from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.contract import InputFile, UnreadableFileError
from corpus_assets.sources.registry import FORMATS


@pytest.fixture(scope="session")
def stream_records(tmp_path_factory):
    """Return a function that yields the records of a file, given as content or as a path."""
    input_path = tmp_path_factory.mktemp("sources") / "input"

    def stream(name, content, max_bytes=1 << 22, **options):
        if isinstance(content, str | bytes):
            input_path.write_bytes(content.encode() if isinstance(content, str) else content)
            content = input_path
        file = InputFile(StoragePath.from_local(content), content.name, max_bytes)
        return FORMATS[name].read(file, FORMATS[name].options(**options))

    return stream


@pytest.fixture(scope="session")
def read_records(stream_records):
    return lambda *arguments, **options: list(stream_records(*arguments, **options))


@pytest.fixture(scope="session")
def read_until_error(stream_records):
    """Return a function that reads a corrupt file and returns its records and the error message."""

    def read_until_error(*arguments, **options):
        records = []
        with pytest.raises(UnreadableFileError) as error:
            for record in stream_records(*arguments, **options):
                records.append(record)
        return records, str(error.value)

    return read_until_error
