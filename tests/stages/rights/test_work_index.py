import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.resources.errors import UsageError
from corpus_assets.resources.models.files import hash_path
from corpus_assets.stages.rights import work_index
from corpus_assets.stages.rights.kernels import SHINGLE_WORDS
from tests.support import generate_random_words, write_rows

LIMIT = 150
ENGLISH, CHINESE = generate_random_words(1, 3000), generate_random_words(2, 3000, "zh")


def load_index(directory):
    return work_index.load_work_index((directory,), (hash_path(directory),))


def match_words(index, *texts):
    lengths, names = index.match_texts(pa.array(["".join(text) for text in texts]))
    return list(zip(lengths.tolist(), names.to_pylist(), strict=True))


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    directory = tmp_path_factory.mktemp("works")
    (directory / "en.txt").write_text("".join(ENGLISH))
    (directory / "zh.txt").write_text("".join(CHINESE), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CORPUS_CACHE", str(tmp_path_factory.mktemp("cache")))
        return load_index(directory)


@given(start=st.integers(0, 2500), length=st.integers(40, 500))
def test_index_measures_verbatim_passage(index, start, length):
    text = generate_random_words(3, 50) + ENGLISH[start : start + length] + generate_random_words(4, 50)
    [(found, name)] = match_words(index, text)
    assert length - 4 * SHINGLE_WORDS <= found <= length
    assert name == "en.txt"
    assert match_words(index, ENGLISH[:start], text, "", ENGLISH[start + length :])[1:3] == [(found, name), (0, None)]


@given(start=st.integers(0, 2500), chinese=st.booleans(), edit=st.sampled_from(["", " other ", " two more "]))
def test_index_finds_edited_passage(index, start, chinese, edit):
    passage = CHINESE[start : start + 300] if chinese else ENGLISH[start : start + 200]
    text = [edit if n % 15 == 7 else word.upper() + ("，\n" if n % 4 == 0 else "") for n, word in enumerate(passage)]
    assert match_words(index, text)[0][0] > LIMIT


def test_index_tolerates_inserted_or_missing_sentence(index):
    texts = ENGLISH[:100] + generate_random_words(5, 30) + ENGLISH[100:200], ENGLISH[:100] + ENGLISH[130:230]
    assert min(match_words(index, *texts))[0] > LIMIT


def test_index_does_not_sum_separate_quotations(index):
    scattered = [word for start in range(0, 3000, 200) for word in ENGLISH[start : start + 50]]
    discussed = [
        word
        for start in range(0, 500, 50)
        for word in ENGLISH[start : start + 50] + generate_random_words(start + 9, 80)
    ]
    assert max(match_words(index, scattered, discussed, ENGLISH[-100:] + CHINESE[:120]))[0] <= 100


def test_index_reads_every_format(tmp_path, monkeypatch):
    monkeypatch.setattr(work_index, "_BATCH_CHARACTERS", 3000)
    texts = {
        name: "".join(generate_random_words(name, 300)) for name in ("a.txt", "b/c.md", "d.html", "e.jsonl, line 2")
    }
    texts["f.txt"] = "".join(
        f"第{a}天，我们沿着河边走了{b}里路，晚上住在山下的村子里。" for a in "一二三四五" for b in "六七八九"
    )
    (tmp_path / "b").mkdir()
    (tmp_path / "a.txt").write_text(texts["a.txt"], encoding="utf-16")
    (tmp_path / "b/c.md").write_text("“Café” " + texts["b/c.md"], encoding="cp1252")
    (tmp_path / "d.html").write_text(f"<article><h1>A title</h1><p>{texts['d.html']}.</p></article>")
    write_rows(tmp_path / "e.jsonl", ["Short.", texts["e.jsonl, line 2"]])
    (tmp_path / "f.txt").write_text(texts["f.txt"], encoding="gb18030")
    (tmp_path / "empty.txt").touch()
    (tmp_path / ".DS_Store").write_bytes(bytes(100))
    found = match_words(load_index(tmp_path), *texts.values())
    assert [name for length, name in found if length > LIMIT] == list(texts)


def test_index_finds_duplicated_and_repetitive_works(tmp_path):
    refrain = "".join(generate_random_words(6, 12))
    write_rows(tmp_path / "works.jsonl", ["".join(ENGLISH[:300])] * 50 + [refrain * 10_000])
    copy, endless = match_words(load_index(tmp_path), ENGLISH[:300], refrain * 10_000)
    assert copy[0] > LIMIT
    assert endless[1] == "works.jsonl, line 51"


def test_index_ignores_licenses_and_tables_of_contents(tmp_path):
    contents, license_text = "".join(f"Chapter {n}\n" for n in range(200)), "".join(generate_random_words(7, 400))
    start, end = (f"\n*** {mark} OF THE PROJECT GUTENBERG EBOOK A ***\n" for mark in ("START", "END"))
    (tmp_path / "book.txt").write_text(license_text + start + contents + "".join(ENGLISH) + end + license_text)
    assert [length > LIMIT for length, _ in match_words(load_index(tmp_path), contents, license_text, ENGLISH)] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", b"%PDF-1.4", r"a\.pdf cannot be read"),
        ("a.txt", bytes(range(256)), "binary"),
        ("a.jsonl", b'{"text": "a"}\n{"text', "line 2"),
        ("a.jsonl", b'{"body": "a"}\n', "`text` column"),
        ("a.txt", b"Too short.", "no protected work"),
    ],
)
def test_index_rejects_unreadable_work(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        load_index(tmp_path)
