import gzip
import io
import random

from corpus_assets.sources.io.compression import decompress_stream


def test_decompress_handles_gzip_members_at_any_offset():
    rng, buffer = random.Random(0), io.BytesIO()
    parts = [rng.randbytes(rng.randrange(60)) * rng.choice([1, 1, 1, 300]) for _ in range(10_000)]
    for part in parts:
        with gzip.GzipFile("a-name-in-the-header", "wb", 1, buffer) as member:
            member.write(part)
    assert b"".join(decompress_stream(io.BytesIO(buffer.getvalue()).read)) == b"".join(parts)
