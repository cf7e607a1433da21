"""In-memory archives, and record conversion as in the `extract` stage."""

import io
import tarfile
import zipfile

from corpus_assets.sources.contract import RecordDroppedError
from corpus_assets.sources.extract_settings import ExtractSettings


def build_tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            content = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def build_zip(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def convert_records(records):
    for record in records:
        try:
            if record.convert:
                record.convert(record, ExtractSettings())
        except RecordDroppedError as dropped:
            record.reason = dropped.reason
    return records
