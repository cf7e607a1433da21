"""Settings of the `extract` stage."""

from typing import Any

from pydantic import Field

from corpus_assets.markup.html.page import PageSettings
from corpus_assets.markup.pdf.settings import PdfSettings


class ExtractSettings(PageSettings):
    max_bytes: int = Field(default=32 << 20, gt=0, le=1 << 30)
    """Any larger document is dropped as `too_large`."""
    timeout: float = Field(default=60, gt=0)
    """Seconds after which a page is dropped as `timed_out`. The limits above are meant to act first."""
    verbatim: bool = False
    """Leave whitespace as it is. The `code` domain sets this."""
    pdf: PdfSettings = Field(default_factory=PdfSettings)
    """How PDFs are read, also those inside WARC files."""

    def get_identity(self) -> dict[str, Any]:
        """Return the fingerprinted settings. They mask the format's `tesseract` entry if tesseract is never called."""
        calls_tesseract = self.pdf.ocr and self.pdf.engine != "mineru"
        return super().get_identity() | ({} if calls_tesseract else {"tesseract": None})


PRESETS = {"code": {"verbatim": True}}
