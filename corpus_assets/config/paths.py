"""Parse and validate the paths in the config."""

import re
from collections.abc import Iterator

from corpus_assets.config.config_file import ConfigFile, KeyPath
from corpus_assets.config.keys import ProjectKeys, S3Keys
from corpus_assets.resources.errors import UsageError
from corpus_assets.resources.storage.path import StoragePath

_URL_WITH_CREDENTIALS = re.compile(r"(?i)\s*s3\w?://[^/]*[:@]")
_CREDENTIALS_HINT = "Credentials come from the AWS_* variables, a profile or a role"


def parse_path(config_file: ConfigFile, project: ProjectKeys, keys: KeyPath, path: str) -> StoragePath:
    try:
        return StoragePath.parse(path, project.s3.access, config_file.file.parent)
    except UsageError as error:
        raise config_file.make_error(keys, str(error)) from None


def validate_output(config_file: ConfigFile, project: ProjectKeys, release: str, output: str | None) -> None:
    keys = ("releases", release, "output")
    if output and "/" not in parse_path(config_file, project, keys, output).path:
        raise config_file.make_error(keys, "a release needs its own directory, such as s3://bucket/v1")


def reject_credentials(config_file: ConfigFile) -> None:
    """Raise `UsageError` if the config holds credentials. Call it first: other errors quote the invalid value."""
    for keys, value in _walk_scalars(config_file.values, ()):
        if _URL_WITH_CREDENTIALS.match(value) or (keys[:1] == ("s3",) and "@" in value and "://" in value):
            raise config_file.make_error(keys, f"an address must not hold credentials. {_CREDENTIALS_HINT}.")
        max_depth = 3 if keys[1:2] == ("requester_pays",) else 2  # the only list under `s3`
        if keys[:1] == ("s3",) and (not 2 <= len(keys) <= max_depth or keys[1] not in S3Keys.model_fields):
            if len(keys) > 1 and not re.search("(?i)key|secret|token|credential", str(keys[1])):
                config_file.require_known(keys[:1], [str(keys[1])], list(S3Keys.model_fields), "key")
            raise config_file.make_error(keys, f"`s3` takes {', '.join(S3Keys.model_fields)}. {_CREDENTIALS_HINT}.")


def _walk_scalars(value: object, keys: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk_scalars(child, (*keys, key))
