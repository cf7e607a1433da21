import pytest

from corpus_assets.config.project import load_project
from corpus_assets.config.scaffold import write_project
from corpus_assets.resources.errors import UsageError

SOURCE = "sources:\n  crawl:\n    format: warc\n    path: in/*\n"


def load_config_text(directory, text, encoding="utf-8"):
    (directory / "corpus.yaml").write_text(text, encoding=encoding)
    return load_project(directory / "corpus.yaml")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SOURCE + "stor: x\n", ["line 5", "stor", "`store`"]),
        (SOURCE.replace("sources", "source"), ["line 1", "`sources`"]),
        (SOURCE + "    domian: web\n", ["line 5", "sources.crawl.domian", "`domain`"]),
        (SOURCE.replace("format", "fromat"), ["line 3", "`format`"]),
        (SOURCE.replace("warc", "wark"), ["line 3", "`warc`"]),
        (SOURCE.replace("    path: in/*\n", ""), ["line 2", "path", "required"]),
        (SOURCE + "stages:\n  rule: {}\n", ["line 6", "`rules`"]),
        (SOURCE + "stages:\n  rules:\n    min_char: 5\n", ["line 7", "stages.rules.min_char", "`min_chars`"]),
        (
            SOURCE + "    stages:\n      dedup: {similarity: high}\n",
            ["line 6", "crawl.stages.dedup.similarity", "`high`"],
        ),
        (SOURCE + "stages:\n  dedup: {similarity: 80}\n", ["line 6", "less than or equal to 1"]),
        (SOURCE + "stages:\n  language: {model: gone.bin}\n", ["line 6", "gone.bin does not exist"]),
        (SOURCE + "checks:\n  rules:\n    filter_rat: {max: 1}\n", ["line 7", "`filter_rate`"]),
        (SOURCE + "releases:\n  v1:\n    snapshots: {crawls: [a]}\n", ["line 7", "`crawl`"]),
        (SOURCE + "releases:\n  v1:\n    weights: {wep: 1}\n", ["line 7", "`web`"]),
        (SOURCE + "releases:\n  ../v1: {}\n", ["line 6", "a name is made of"]),
        (SOURCE + "    path: other\n", ["line 5", "`path` is given twice"]),
        (SOURCE + "\tstore: x\n", ["line 5"]),
        (SOURCE + "store: &a [*a]\n", ["refers to itself"]),
        ("", ["sources", "required"]),
        ("- a\n", ["line 1", "expected keys"]),
    ],
)
def test_config_error_cites_key_and_line(tmp_path, text, expected):
    with pytest.raises(UsageError) as caught:
        load_config_text(tmp_path, text)
    assert [part for part in expected if part not in str(caught.value)] == [], caught.value


def test_settings_resolve_from_preset_to_global_to_source(tmp_path):
    project = load_config_text(
        tmp_path,
        """
        stages: {dedup: {similarity: 0.9}, language: {min_score: 0.4}}
        sources:
          a: &a {format: jsonl, path: a}
          b: {<<: *a, stages: {dedup: {similarity: 0.7}}, languages: [no]}
          c: {<<: *a, preset: precleaned}
        """,
    )
    a, b, c = project.sources.values()
    assert [source.get_stage("dedup")[1].similarity for source in (a, b, c)] == [0.9, 0.7, 0.9]
    assert [source.get_stage("rules")[1].enabled for source in (a, b, c)] == [True, True, False]
    assert (a.get_stage("language")[1].languages, b.get_stage("language")[1].languages) == (("en", "zh"), ("nb",))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_snapshot_names_are_parsed_as_strings(tmp_path, encoding):
    text = SOURCE + "releases:\n  2027:\n    snapshots: {crawl: [2026-01-05, 007, 1.10]}\n"
    project = load_config_text(tmp_path, text.replace("\n", "\r\n"), encoding)
    assert project.releases["2027"].snapshots == {"crawl": ("2026-01-05", "007", "1.10")}


def test_write_project_creates_valid_config_and_never_overwrites(tmp_path):
    config = write_project(tmp_path, "corpus.yaml")
    assert list(load_project(config).sources) == ["crawl"]
    assert list(load_config_text(tmp_path, config.read_text().replace("\n  # ", "\n  ")).sources) == [
        "crawl",
        "commoncrawl",
        "fineweb",
    ]
    with pytest.raises(UsageError, match="already exists"):
        write_project(tmp_path, "corpus.yaml")
