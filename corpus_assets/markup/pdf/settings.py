"""Settings for PDFs, in a `pdf` source or inside a WARC file."""

from typing import Annotated, Literal

from pydantic import Field

from corpus_assets.settings import OneOrMany, Settings


class PdfSettings(Settings):
    engine: Literal["text", "layout", "mineru"] = "text"
    """The text extractor: rules over PyMuPDF's lines, PyMuPDF's layout model, or MinerU's command."""
    ocr: bool = True
    """Send scans and pages in garbled fonts to the `tesseract` command, where it is installed."""
    ocr_languages: Annotated[tuple[str, ...], OneOrMany] = ()
    """Tesseract's names, such as `deu`. By default, those of `eng`, `chi_sim` and `chi_tra` that are installed."""
    max_pages: int = Field(default=2000, gt=0)
    """A longer PDF is dropped as `too_large`."""
