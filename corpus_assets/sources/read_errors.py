"""Classification of read errors: a file with invalid content, or one that could not be fetched."""

import errno
import re
from collections.abc import Iterator

from corpus_assets.resources.errors import CorpusError, RemoteFileNotFoundError, TransferError
from corpus_assets.sources.contract import UnavailableFileError
from corpus_assets.store.manifest import ReadErrorKind, StageStats

# These match only the messages that version 0.2.0 stored without a kind.
_LEGACY_TRANSIENT = re.compile(
    r"\[[Ee]rrno \d+\]|Path does not exist '|the server answered (?!404|410)\d|the server gave no|the download "
)
_LEGACY_UNAVAILABLE = re.compile(r"the server (answered 4|no longer lists)|checksum is \w+, not ")


def is_transient_error(error: BaseException) -> bool:
    """Return whether `error`, or one that led to it, is a fault of the disk, the network or the object store."""
    return any(map(_is_system_error, _walk_causes(error)))


def _is_system_error(error: BaseException) -> bool:
    """Return whether `error` is an I/O failure. Invalid content gives `OSError` with no errno, or with `EINVAL`."""
    if isinstance(error, RemoteFileNotFoundError):
        return False
    if isinstance(error, ConnectionError | TimeoutError | FileNotFoundError | TransferError | CorpusError):
        return True
    return isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)


def classify_error(error: BaseException) -> ReadErrorKind:
    """Return the kind of `error`, by its type and the types of the errors that led to it."""
    if is_transient_error(error):
        return "transient"
    unavailable = any(
        isinstance(cause, RemoteFileNotFoundError | UnavailableFileError) for cause in _walk_causes(error)
    )
    return "unavailable" if unavailable else "invalid"


def record_read_error(stats: StageStats, message: str, error: BaseException) -> None:
    """Add `message`, which starts with the file's name and a colon, to `stats` with the kind of `error`."""
    stats.read_errors.append(message)
    stats.read_error_kinds[message] = classify_error(error)


def get_error_kind(stats: StageStats, message: str) -> ReadErrorKind:
    """Return the stored kind of `message` in `stats`, or infer it if version 0.2.0 stored the message."""
    if kind := stats.read_error_kinds.get(message):
        return kind
    if _LEGACY_TRANSIENT.search(message) and "rrno 22]" not in message:
        return "transient"
    return "unavailable" if _LEGACY_UNAVAILABLE.search(message) else "invalid"


def get_missing_files(stats: StageStats) -> dict[str, str]:
    """Return the message for each file that could not be fetched, by file name. A retry may give its records."""
    return {
        message.partition(": ")[0]: message
        for message in stats.read_errors
        if get_error_kind(stats, message) != "invalid"
    }


def find_newly_missing(before: StageStats, after: StageStats) -> list[str]:
    """Return the messages for the files that were fetched for the extraction `before`, and not for `after`."""
    missing_before = get_missing_files(before)
    return [message for name, message in get_missing_files(after).items() if name not in missing_before]


def _walk_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
