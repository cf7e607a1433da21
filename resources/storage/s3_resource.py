"""The Dagster resource for a store on S3. It is imported lazily, because dagster-aws takes seconds to import."""

from typing import cast

from dagster_aws.s3 import S3Resource

from corpus_assets.resources.errors import UsageError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.resources.storage.resource import StorageResource
from corpus_assets.resources.storage.s3.client import AddressingStyle, S3Config


class S3StorageResource(StorageResource):
    """The store, in a bucket. Each process finds its credentials as `S3Resource` does, by boto3's chain."""

    s3: S3Resource
    addressing_style: str | None = None  # Dagster config does not support an optional `Literal`
    requester_pays: list[str] | None = None

    @classmethod
    def from_config(cls, path: str, s3_config: S3Config) -> S3StorageResource:
        s3 = S3Resource(
            endpoint_url=s3_config.endpoint,
            region_name=s3_config.region,
            profile_name=s3_config.profile,
            use_unsigned_session=s3_config.anonymous,
        )
        return cls(
            path=path, s3=s3, addressing_style=s3_config.addressing_style, requester_pays=list(s3_config.requester_pays)
        )

    @property
    def root(self) -> StoragePath:
        s3 = self.s3
        if s3.aws_access_key_id or s3.aws_secret_access_key or s3.aws_session_token:
            raise UsageError("Dagster shows a run's config, so keep credentials in the environment or a profile.")
        s3_config = S3Config(
            s3.endpoint_url,
            s3.region_name,
            s3.profile_name,
            s3.use_unsigned_session,
            cast("AddressingStyle | None", self.addressing_style),
            tuple(self.requester_pays or ()),
        )
        return StoragePath.parse(self.path, s3_config)
