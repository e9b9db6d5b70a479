"""Survey files: a reader for the formats that agencies publish, and the book's outside data."""

from svybayes.files.catalogue import Catalogue, load_catalogue
from svybayes.files.examples import read_nhanes2
from svybayes.files.imputations import split_imputations
from svybayes.files.join import join_tables
from svybayes.files.reading import read_table

__all__ = [
    "Catalogue",
    "join_tables",
    "load_catalogue",
    "read_nhanes2",
    "read_table",
    "split_imputations",
]
