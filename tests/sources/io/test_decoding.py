from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.sources.io.decoding import LongLine, iter_lines


@given(st.lists(st.text('a"\r\n', max_size=8).map(str.encode)), st.integers(1, 8))
def test_iter_lines_is_independent_of_chunk_boundaries(chunks, max_bytes):
    lines = b"".join(chunks).splitlines(keepends=True)
    expected = [line if len(line) <= max_bytes else LongLine(line.count(b'"')) for line in lines]
    assert list(iter_lines(iter(chunks), max_bytes)) == expected
