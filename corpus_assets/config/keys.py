"""The top-level keys of `corpus.yaml`."""

from typing import Annotated, Any

from pydantic import Field

from corpus_assets.pipeline.source import Languages
from corpus_assets.resources.storage.s3.client import AddressingStyle, S3Config
from corpus_assets.settings import OneOrMany, Settings


class S3Keys(Settings):
    endpoint: str | None = None
    """The address of a server other than AWS; by default, `AWS_ENDPOINT_URL`."""
    region: str | None = None
    """By default, that of the environment or the profile."""
    profile: str | None = None
    """A profile in `~/.aws`; by default, the usual search for credentials."""
    anonymous: bool = False
    """Send no credentials, as for a public bucket."""
    addressing_style: AddressingStyle | None = None
    """Whether the bucket is in a request's path or host name; by default, `virtual` for AWS and Alibaba OSS."""
    requester_pays: Annotated[tuple[Annotated[str, Field(pattern=r"^[\w.-]+$")], ...], OneOrMany] = ()
    """Names of requester-pays buckets, such as `arxiv`, whose charges you accept."""

    @property
    def access(self) -> S3Config:
        return S3Config(
            self.endpoint, self.region, self.profile, self.anonymous, self.addressing_style, self.requester_pays
        )


class ProjectKeys(Settings):
    sources: dict[str, dict[str, Any]] = Field(min_length=1)
    """What to read, by name."""
    store: str = "store"
    """Where results are kept: a directory, relative to the config, or `s3://bucket/prefix`."""
    s3: S3Keys = Field(default_factory=S3Keys)
    """S3 connection settings. Credentials are never written in the config."""
    languages: Languages = ("en", "zh")
    """The languages to keep."""
    workers: int | None = Field(None, gt=0)
    """Worker processes for each run; by default, one for each core."""
    dask: str | None = None
    """The address of a Dask scheduler, such as `tcp://10.0.0.5:8786`, whose workers then do all the work."""
    automation: dict[str, Any] = Field(default_factory=dict)
    """Schedule and sensor settings for all sources."""
    drift: dict[str, Any] = Field(default_factory=dict)
    """Drift detection settings for all sources."""
    stages: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    """Stage settings for all sources."""
    checks: dict[str, dict[str, dict[str, Any]]] = Field(default_factory=dict)
    """Check settings for all sources, by stage and check."""
    releases: dict[str, dict[str, Any] | None] | None = None
    """Training sets to build, by name."""
