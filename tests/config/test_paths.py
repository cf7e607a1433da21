import subprocess
import sys
import traceback

import pytest

from corpus_assets.resources.errors import UsageError
from corpus_assets.resources.storage.s3.client import S3Config
from tests.support import make_test_project

ENDPOINT = "http://127.0.0.1:1"
SECRET = "hunter2"


def test_s3_settings_apply_to_store_sources_output_and_resource(tmp_path, monkeypatch):
    from corpus_assets.assets.definitions import build_storage_resource

    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:2")
    keys = {"endpoint": ENDPOINT, "region": "r", "profile": "p", "anonymous": True}
    keys |= {"addressing_style": "virtual", "requester_pays": ("in",)}
    releases = {"v1": {"output": "s3://out/v1/"}}
    project = make_test_project(
        tmp_path, {"path": "s3://in/{snapshot}/*"}, store="s3://work", s3=keys, releases=releases
    )
    paths = [project.store.root, project.get_source("notes").pattern, project.get_release_spec("v1").path]
    assert list(map(str, paths)) == ["s3://work", "s3://in/{snapshot}/*", "s3://out/v1"]
    assert {path.s3.config for path in paths} == {S3Config(**keys)}
    resource = build_storage_resource(project.store.root)
    assert (resource.root, resource.s3.endpoint_url) == (project.store.root, ENDPOINT)


@pytest.mark.parametrize(
    "keys",
    [
        {"store": f"s3://key:{SECRET}@bucket/store"},
        {"store": f"s3://key:a/{SECRET}@bucket"},
        {"store": f"s3://bucket/store?secret_key={SECRET}"},
        {"source": {"path": f"S3://key:{SECRET}@bucket/*"}},
        {"releases": {"v1": {"output": f"s3://key:{SECRET}@bucket/v1"}}},
        {"releases": {"v1": {"tokenizer": f"s3://key:{SECRET}@bucket/t.json"}}},
        {"s3": {"endpoint": f"http://key:{SECRET}@127.0.0.1:1"}},
        {"s3": {"secret_access_key": SECRET}},
    ],
)
def test_credentials_are_rejected_without_echo(tmp_path, keys):
    with pytest.raises(UsageError, match=r"line \d+.*AWS_") as error:
        make_test_project(tmp_path, **keys)
    assert SECRET not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"store": "gs://bucket"}, "only local paths and s3://"),
        ({"store": "s3://"}, "should be s3://bucket/prefix"),
        ({"store": "s3://bucket", "s3": {"endpoint": "127.0.0.1:1"}}, "must start with https://"),
        ({"s3": {"endpont": ENDPOINT}}, "Did you mean `endpoint`"),
        ({"releases": {"v1": {"output": "s3://bucket"}}}, "its own directory"),
    ],
)
def test_invalid_path_error_names_cause(tmp_path, keys, message):
    with pytest.raises(UsageError, match=message):
        make_test_project(tmp_path, **keys)


def test_local_project_imports_no_aws_library(tmp_path):
    make_test_project(tmp_path)
    code = "import sys, corpus_assets.definitions; assert not {'botocore', 'dagster_aws'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
