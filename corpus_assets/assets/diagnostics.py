"""Passes errors, log records and check messages to Dagster, which stores them: redacted, and as plain text."""

import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dagster as dg

from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.pii.messages import redact_message

_MARKDOWN_TOKEN = re.compile(r"(?P<code>`[^`]+`[.,:;)]*(?!\S))|\S+")
_INERT_WORD = re.compile(r"(?!.*(?:www\.|://|\b_|_\b))[\w.,:;%()/'\"+-]+", re.IGNORECASE)


class UnexpectedError(Exception):
    """The redacted replacement of an exception that is not a `CorpusError`. The log has its traceback."""


@contextmanager
def convert_errors(log: logging.Logger) -> Iterator[None]:
    """Replace an exception of the block with a redacted one. A `CorpusError` becomes a `Failure` with no retries."""
    try:
        yield
    except dg.Failure:
        raise
    except Exception as error:
        replacement: Exception
        if isinstance(error, CorpusError):
            replacement = dg.Failure(redact_message(str(error)), allow_retries=False)
        else:
            log.error(redact_message("".join(traceback.format_exception(error))))
            replacement = UnexpectedError(redact_message(f"{type(error).__name__}: {error}"))
        try:
            raise replacement from None
        finally:
            replacement.__context__ = None  # Dagster stores even a suppressed context, whose message is unredacted


class _RunLogHandler(logging.Handler):
    def __init__(self, run_log: logging.Logger) -> None:
        super().__init__()
        self.run_log = run_log

    def emit(self, record: logging.LogRecord) -> None:
        self.run_log.log(record.levelno, redact_message(f"{record.name}: {self.format(record)}"))


@contextmanager
def forward_logs(run_log: logging.Logger) -> Iterator[None]:
    """Copy this package's log records, from INFO up, to `run_log`. They include those of the workers."""
    logger = logging.getLogger("corpus_assets")
    # `logging` prints warnings to stderr only while there is no handler at all.
    fallback = None if logger.hasHandlers() else logging.lastResort
    with ExitStack() as stack:
        if not logger.isEnabledFor(logging.INFO):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.INFO)
        for handler in filter(None, (_RunLogHandler(run_log), fallback)):
            logger.addHandler(handler)
            stack.callback(logger.removeHandler, handler)
        yield


def format_check_description(message: str) -> str:
    """Redact `message` and put each word that could be Markdown, such as a file name, in a code span.

    Backslash escapes are not enough: the UI turns even an escaped URL into a link.
    """

    def quote_word(match: re.Match[str]) -> str:
        word = match[0]
        if match["code"] or _INERT_WORD.fullmatch(word):
            return word
        fence = "`" * (word.count("`") + 1)
        return f"{fence} {word} {fence}" if "`" in word else f"`{word}`"

    return _MARKDOWN_TOKEN.sub(quote_word, " ".join(redact_message(message).split()))
