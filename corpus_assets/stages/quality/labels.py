"""The labels that the quality classifier learns. docs/stages/quality.md has the rubric."""

TOPICS = (
    *("science", "software", "health", "business", "politics", "education", "humanities"),
    *("entertainment", "sports", "fiction", "lifestyle", "industry", "other"),
)
KINDS = ("seo", "gambling", "adult", "fraud", "listing", "boilerplate", "ad")
"""The kinds of junk."""
QUALITY_BY_GRADE = (0.0, 0.05, 0.25, 0.8, 1.0)
"""The target of `quality` for each grade. Grades 0 and 1 are junk, and 0 is spam."""
OUTPUTS = ("quality", "junk", "spam", "adult")
"""The scores that the forests predict."""
HEADS = (*OUTPUTS, "seo", "gambling", "fraud", "listing", "boilerplate", "ad")
"""The scores that the linear model predicts, as inputs of the forests."""
WINDOW_HEADS = {"keywords": ("gambling", "adult", "fraud"), "spun": ("seo",), "junk": KINDS}
"""The scores that it predicts for short windows of a text, each with the kinds that are its positive class."""
