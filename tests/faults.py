"""Task functions that crash or hang. They are in a module because workers import them by name."""

import ctypes
import logging
import os
import signal
import time
from functools import cache

from corpus_assets.resources.compute.sandbox import PoisonRecordError, call_guarded, pause_timeout
from corpus_assets.stages.contract import Verdicts


def uppercase_or_fail(word):
    if word == "crash":
        ctypes.string_at(0)
    if word == "hang":
        time.sleep(600)
    return word.upper()


def uppercase_guarded(words):
    results = []
    for key, word in enumerate(words):
        try:
            results.append(call_guarded(key, 0.3, uppercase_or_fail, word))
        except PoisonRecordError as error:
            results.append(str(error))
    return results


def log_lines(lines):
    for line in lines:
        logging.getLogger("corpus_assets.test").warning(line)


def raise_chained_error(text):
    try:
        int(text)
    except ValueError as error:
        raise RuntimeError(text) from error


def _kill_on_first_call(marker):
    if not marker.exists():
        marker.touch()
        log_lines(["about to be killed"])
        os.kill(os.getpid(), signal.SIGKILL)
    return "done"


def kill_worker_once(marker):
    return call_guarded(0, 10, _kill_on_first_call, marker)


@cache
def read_cached(file):
    return file.read_bytes()


def judge_uppercase(batch, _):
    texts = batch["text"].to_pylist()
    return Verdicts(text=[" " if text == "erase" else uppercase_or_fail(text) for text in texts])


def _sleep_with_paused_timeout(seconds):
    with pause_timeout():
        time.sleep(seconds)
    return "done"


def simulate_slow_compile(seconds):
    return call_guarded(0, seconds / 2, _sleep_with_paused_timeout, seconds)
