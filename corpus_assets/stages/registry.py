"""The stages after `extract`, in order."""

from typing import Any

from corpus_assets.stages.contract import Stage
from corpus_assets.stages.dedup import stage as dedup
from corpus_assets.stages.language import stage as language
from corpus_assets.stages.perplexity import stage as perplexity
from corpus_assets.stages.pii import stage as pii
from corpus_assets.stages.quality import stage as quality
from corpus_assets.stages.rights import stage as rights
from corpus_assets.stages.rules import stage as rules
from corpus_assets.stages.toxicity import stage as toxicity

STAGES: tuple[Stage[Any], ...] = tuple(
    module.STAGE for module in (language, rules, perplexity, toxicity, quality, pii, rights, dedup)
)
