"""PDF files: one document each."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from corpus_assets.sources.contract import Format, FormatOptions, InputFile, Record, RecordDroppedError
from corpus_assets.sources.io.compression import iter_chunks, join_chunks

if TYPE_CHECKING:
    from corpus_assets.sources.extract_settings import ExtractSettings


class PdfOptions(FormatOptions):
    """Options of the formats that can hold PDFs, whose fingerprint includes tesseract's installed languages."""

    def get_identity(self) -> dict[str, Any]:
        from corpus_assets.markup.pdf.ocr import list_installed_languages

        return super().get_identity() | {"tesseract": list(list_installed_languages())}


def read_records(file: InputFile, options: PdfOptions) -> Iterator[Record]:
    content = join_chunks(iter_chunks(file), file.max_bytes)
    if content is None:
        yield Record("", reason="too_large", detail=f"over {file.max_bytes} bytes")
    elif not content:
        yield Record("", reason="empty_body")
    else:
        yield Record("", raw=content, convert=convert_pdf)


def convert_pdf(record: Record, settings: ExtractSettings) -> None:
    from corpus_assets.resources.compute.sandbox import pause_timeout

    with pause_timeout():
        from corpus_assets.markup.pdf.document import read_pdf
        from corpus_assets.markup.pdf.lines import NoTextError

    try:
        pdf = read_pdf(record.raw or b"", settings.pdf, settings.timeout, settings.max_bytes)
    except NoTextError as error:
        raise RecordDroppedError(*error.args) from error
    record.text, record.title, record.detail = pdf.text, pdf.title, pdf.note
    record.tdm_reservation = pdf.tdm_reservation or record.tdm_reservation  # TDMRep: the file overrides the header


PDF = Format("pdf", PdfOptions, read_records, domain="academic", version=2)
