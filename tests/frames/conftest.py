from itertools import count

import pandas as pd
import pyreadstat
import pytest

import svybayes as sb


@pytest.fixture
def labelled(tmp_path):
    """Save columns with their value labels as SPSS does, and read them back with weights of 1."""
    files = count()

    def read(columns, labels, **options):
        path = tmp_path / f"round{next(files)}.sav"
        frame = pd.DataFrame(columns).assign(w=1.0)
        pyreadstat.write_sav(frame, path, variable_value_labels=labels)
        return sb.read_table(path, **options)

    return read
