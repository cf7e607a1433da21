# Paths are relative to this file. Only `sources` is required.
store: store # results go here; it holds unredacted text, so guard it like the input
languages: [en, zh]

sources:
  crawl:
    format: warc # or html, jsonl, parquet, csv, text, wikipedia, books, pdf, latex, code, stackexchange, dialogue
    domain: web # chooses the cleaning presets: web, code, books, encyclopedia, academic, dialogue, or your own
    path: in/crawl/{snapshot}/* # each directory under in/crawl is a snapshot

  # commoncrawl: # a small start; `corpus run --plan` shows what a larger one would cost
  #   format: commoncrawl
  #   path: https://data.commoncrawl.org
  #   crawls: latest # or [2025-43, 2025-47], or 2025-05..2025-47
  #   sample: 2 # files of each crawl, about 1 GB each; a whole crawl has 100,000
  #   skip_other_languages: true # by the crawl's own tags, before parsing

  # fineweb:
  #   format: parquet
  #   path: in/fineweb/*.parquet # without {snapshot} there is one snapshot, `default`
  #   preset: precleaned # no second filtering
  #   carry: [score] # columns to keep beside the text

# Settings for every source. A source's own `stages` wins over these.
stages:
  # rules: {min_chars: 200}
  # dedup: {similarity: 0.85}

# Rate checks warn. With `block`, they stop the later stages and releases.
checks:
  # rules:
  #   filter_rate: {max: 0.6, block: true}

releases:
  v1: {} # every kept document, once
  # v2:
  #   snapshots: {crawl: [2026-50]}
  #   tokens: 300M
  #   weights: {web: 1} # by domain, or `doremi`
  #   languages: {zh: 0.4, en: 0.6} # shares of the prose
  #   curriculum: {order: easy_to_hard}
