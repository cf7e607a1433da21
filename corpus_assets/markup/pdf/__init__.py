"""PDF to text: extract lines, remove headers and footers, sort into reading order and join into paragraphs."""
