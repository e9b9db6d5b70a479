import pandas as pd

from svybayes.simulation.cases import list_cases
from svybayes.simulation.tables import load_tables, save_tables


def test_each_case_gets_back_its_own_rows_columns_and_types(tmp_path):
    settings = {"scenarios": ["cox", "mean"], "designs": ["df7"], "sizes": [3, 0, 2]}
    cases = list_cases(1, "toy", settings, [4, 5])

    def table(case):
        values = case.rng("sample").normal(size=case.size)
        own = {"event": values > 0} if case.scenario == "cox/df7" else {"size": range(case.size)}
        return pd.DataFrame({"y": values, **own})

    save_tables(tmp_path / "batch", cases, map(table, cases))
    for case, found in zip(cases, load_tables(tmp_path / "batch", cases), strict=True):
        pd.testing.assert_frame_equal(found, table(case))
