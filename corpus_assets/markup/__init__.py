"""Converters from markup (HTML, PDF, LaTeX, wikitext) to plain text."""
