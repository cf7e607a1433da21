"""Text files: one document each."""

from collections.abc import Iterator

from corpus_assets.sources.contract import Format, InputFile, Record
from corpus_assets.sources.io.compression import iter_chunks, join_chunks
from corpus_assets.sources.io.decoding import EncodingOptions, build_bad_encoding_record, is_binary, transcode_to_utf8


def read_records(file: InputFile, options: EncodingOptions) -> Iterator[Record]:
    content = join_chunks(transcode_to_utf8(iter_chunks(file), options.encoding), file.max_bytes)
    if content is None:
        yield Record("", reason="too_large", detail=f"over {file.max_bytes} bytes")
    elif is_binary(content):
        yield Record("", reason="binary", detail="if it is UTF-16 with no byte order mark, set `encoding`")
    else:
        try:
            yield Record("", text=content.decode())
        except UnicodeDecodeError:
            yield build_bad_encoding_record("", options.encoding)


TEXT = Format("text", EncodingOptions, read_records)
