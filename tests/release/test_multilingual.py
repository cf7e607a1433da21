"""Prose in other languages, through every default stage and into a release."""

import pyarrow.parquet as pq
import pytest

from corpus_assets.pipeline.context import RunContext
from corpus_assets.release import runner
from tests.support import make_test_project, read_snapshot_rows, run_all_stages, write_rows

PROSE = {
    "en": "The ferry across the estuary stops running when the wind rises above a certain strength, and the people who "
    "live on the far bank have learned to keep a few days of food in the house. In winter the school sends work home "
    "with the children, in case they cannot come back the next morning. Nobody seems to mind very much.",
    "de": "Die Fähre über die Flussmündung stellt den Betrieb ein, sobald der Wind eine bestimmte Stärke erreicht. Die "
    "Menschen am anderen Ufer haben deshalb gelernt, immer Vorräte für einige Tage im Haus zu haben. Im Winter gibt "
    "die Schule den Kindern Aufgaben mit, falls sie am nächsten Morgen nicht zurückkommen können. "
    "Das stört kaum jemanden.",
    "ru": "Паром через устье реки перестаёт ходить, когда ветер становится слишком сильным. Поэтому жители дальнего "
    "берега привыкли держать дома запас еды на несколько дней. Зимой школа заранее выдаёт детям задания на случай, "
    "если утром они не смогут вернуться на уроки. Кажется, никого это особенно не огорчает, а некоторые даже рады.",
    "ar": "تتوقف العبارة التي تقطع مصب النهر عن العمل عندما تشتد الرياح، ولذلك اعتاد سكان الضفة البعيدة أن يحتفظوا في "
    "بيوتهم بطعام يكفيهم عدة أيام. وفي الشتاء ترسل المدرسة الواجبات مع الأطفال، تحسبا لعدم قدرتهم على العودة في صباح "
    "اليوم التالي. ولا يبدو أن أحدا ينزعج من ذلك كثيرا، بل إن بعضهم يفرح بهذه العطلة.",
    "ja": "河口を渡るフェリーは、風が一定の強さを超えると運航を止める。"
    "そのため対岸に住む人々は、数日分の食料をいつも家に"
    "置いておくようになった。冬になると、翌朝に戻れない場合に備えて、学校は子どもたちに宿題を持たせる。"
    "それを気にする人はあまりいないようだ。",
    "th": "เรือข้ามฟากที่ปากแม่น้ำจะหยุดให้บริการเมื่อลมแรงเกินกำหนด "
    "ชาวบ้านที่อาศัยอยู่อีกฝั่งจึงเรียนรู้ที่"
    "จะเก็บอาหารไว้ในบ้านให้พอสำหรับหลายวัน ในฤดูหนาวโรงเรียนจะให้การบ้านเด็กกลับไปทำ "
    "เผื่อว่าเช้าวันรุ่งขึ้นพวกเขาจะกลับมาเรียนไม่ได้",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory, executor):
    directory = tmp_path_factory.mktemp("languages")
    write_rows(directory / "in/rows.jsonl", PROSE.values())
    releases = {"plain": {}, "split": {"multilingual": True}, "others": {"weights": {"multilingual": 1}}}
    project = make_test_project(directory, languages=["EN", "de", "ru", "ar", "ja", "th"], releases=releases)
    run_all_stages(project.sources["notes"], executor)
    return project


def test_default_stages_preserve_listed_languages(project):
    assert {
        row["language"]: row["reason"] or row["text"] for row in read_snapshot_rows(project.sources["notes"])
    } == PROSE


@pytest.mark.parametrize(
    ("name", "web", "multilingual"),
    [
        ("plain", set(PROSE), set()),
        ("split", {"en", "de"}, {"ru", "ar", "ja", "th"}),
        ("others", set(), {"ru", "ar", "ja", "th"}),
    ],
)
def test_multilingual_domain_excludes_main_languages(project, executor, name, web, multilingual):
    for step in runner.STEPS:
        runner.materialize_step(project.get_release_spec(name), step, RunContext(project.store, executor))
    rows = pq.read_table((project.get_release_spec(name).path / "documents").path).to_pylist()
    assert {row["language"] for row in rows if row["domain"] == "web"} == web
    assert {row["language"] for row in rows if row["domain"] == "multilingual"} == multilingual
