"""One stem with the validation tokens of all domains. Megatron cannot blend a stem shorter than one sequence."""

from collections.abc import Collection

from corpus_assets.release.manifest import ReleaseManifest
from corpus_assets.release.shards.contents import build_file_entry
from corpus_assets.release.shards.token_files import concatenate_stems, get_token_paths
from corpus_assets.resources.storage.path import StoragePath

STEM = "validation"
_DOMAIN_PREFIX = "validation/"


def write_merged_validation(
    manifest: ReleaseManifest,
    release_directory: StoragePath,
    output_directory: StoragePath,
    changed: Collection[str] = (),
) -> None:
    """Concatenate the validation stems of `manifest` into `output_directory`, and update `manifest.files`.

    The files named in `changed` are read from `output_directory`, and the others from `release_directory`.
    """
    stems = [
        (output_directory if name in changed else release_directory) / name.removesuffix(".bin")
        for name in sorted(manifest.files)
        if name.startswith(_DOMAIN_PREFIX) and name.endswith(".bin")
    ]
    if stems:
        concatenate_stems(stems, output_directory / STEM)
    for file in get_token_paths(output_directory / STEM):
        if stems:
            manifest.files[file.name] = build_file_entry(file)
        else:
            manifest.files.pop(file.name, None)


def update_merged_validation(
    manifest: ReleaseManifest, release_directory: StoragePath, output_directory: StoragePath, changed: Collection[str]
) -> None:
    """Regenerate the merged stem if `manifest` lists one and `changed` names a validation file."""
    if f"{STEM}.bin" in manifest.files and any(name.startswith(_DOMAIN_PREFIX) for name in changed):
        write_merged_validation(manifest, release_directory, output_directory, changed)
