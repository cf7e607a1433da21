"""Sample texts and helpers for the tests of the `toxicity` stage."""

import pyarrow as pa

from corpus_assets.stages.toxicity.settings import ToxicitySettings
from corpus_assets.stages.toxicity.stage import judge_toxicity

ENGLISH = (
    "The river rises in the northern hills and flows south through farmland. Barges once carried grain along it, "
    "and several of the old locks still work. In spring the meadows flood, which brings wading birds in their "
    "thousands. A footpath follows the east bank as far as the estuary, where a ferry crosses twice a day."
)
CHINESE = (
    "这条河发源于北部的山区，向南流经大片农田。过去，运粮的船只沿河往来，几座旧船闸至今仍在使用。"
    "每到春天，河边的草地被水淹没，成千上万的水鸟来此觅食。东岸有一条步道直通河口，渡船每天往返两次。"
)
INSULT = "You are a stupid idiot, and everyone hates you."


def judge_texts(texts, language=None, **settings):
    batch = pa.table({"text": pa.array(texts, pa.string()), "language": pa.array([language] * len(texts), pa.string())})
    return judge_toxicity(batch, ToxicitySettings(**settings))


def get_scores(verdicts):
    return verdicts.signals["toxicity"].to_pylist()
