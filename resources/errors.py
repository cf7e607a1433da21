"""Errors whose message is all that a user needs, so they are shown without a traceback."""


class CorpusError(Exception):
    """Work failed for a cause that the user can fix. Commands exit with status 1."""


class UsageError(CorpusError):
    """The command or the config is wrong. Commands exit with status 2."""


class TransferError(OSError):
    """A server or the connection to it failed, so a later attempt may succeed."""


class RemoteFileNotFoundError(FileNotFoundError):
    """A server says that it does not have the file, as with HTTP 404 and 410."""
