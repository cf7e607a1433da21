"""A read error's kind comes from its type. Only messages that were stored without a kind are matched as text."""

import errno

import pytest

from corpus_assets.resources.errors import RemoteFileNotFoundError, TransferError
from corpus_assets.sources import read_errors
from corpus_assets.sources.contract import UnavailableFileError, UnreadableFileError
from corpus_assets.store.manifest import StageStats


@pytest.mark.parametrize(
    ("cause", "expected"),
    [
        (OSError(errno.EIO, "reworded"), "transient"),
        (TransferError("reworded"), "transient"),
        (RemoteFileNotFoundError("reworded"), "unavailable"),
        (UnavailableFileError("reworded"), "unavailable"),
        (OSError(errno.EINVAL, "reworded"), "invalid"),
        (OSError("the member the download [Errno 5].txt is corrupt"), "invalid"),
    ],
)
def test_kind_is_stored_and_independent_of_wording(cause, expected):
    error, stats = UnreadableFileError(str(cause)), StageStats()
    error.__cause__ = cause
    read_errors.record_read_error(stats, f"a.zip: {error}", error)
    loaded = StageStats.merge([StageStats.model_validate_json(stats.model_dump_json())])
    assert read_errors.get_error_kind(loaded, f"a.zip: {error}") == expected
    assert list(read_errors.get_missing_files(loaded)) == ([] if expected == "invalid" else ["a.zip"])


def test_kind_is_inferred_for_messages_stored_without_one():
    expected = {
        "a: [Errno 5] Input/output error": "transient",
        "b: the server answered 503 every time": "transient",
        "c: the server answered 404": "unavailable",
        "d: its sha1 checksum is ab, not cd": "unavailable",
        "e: [Errno 22] Invalid argument": "invalid",
    }
    stats = StageStats.model_validate({"problems": list(expected)})
    assert {message: read_errors.get_error_kind(stats, message) for message in stats.read_errors} == expected
