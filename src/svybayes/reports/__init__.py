"""Write a fit's results for people: tables as text, CSV or JSON, and a folder with a report."""

from svybayes.reports.folder import write_results
from svybayes.reports.formats import as_csv, as_json, as_text
from svybayes.reports.text import footnotes, heading

__all__ = ["as_csv", "as_json", "as_text", "footnotes", "heading", "write_results"]
