import struct

import numpy as np
import pandas as pd
import pytest
import rdata
from pandas.testing import assert_frame_equal
from rdata.conversion.to_r import (
    ConverterFromPythonToR,
    build_r_list,
    build_r_object,
    convert_python_to_r_data,
)
from rdata.parser import RObject, RObjectType

from svybayes.errors import InputError
from svybayes.files import read_table


def with_attributes(values, **attributes):
    """Build an R vector that rdata's own writer has no Python type for."""
    converter = ConverterFromPythonToR(constructor_dict={RObject: lambda built, _: built})
    return build_r_object(
        RObjectType.REAL,
        value=np.asarray(values, dtype=float),
        is_object="class" in attributes,
        attributes=converter.convert_to_r_attributes(attributes),
    )


def read_vector(tmp_path, vector, **options):
    data = convert_python_to_r_data(pd.DataFrame({"x": np.zeros(len(vector.value))}))
    data.object.value[0] = vector
    rdata.unparser.unparse_file(tmp_path / "a.rds", data, file_type="rds")
    return read_table(tmp_path / "a.rds", **options)["x"]


def test_r_types_become_plain(tmp_path):
    level = pd.Categorical(["low", None, "high"], ["low", "unused", "high"])
    frame = pd.DataFrame({"n": [1, 2, 3], "gaps": [1, None, 3], "flag": [1, None, 0], "f": level})
    rdata.write_rds(tmp_path / "a.rds", frame.astype({"gaps": "Int32", "flag": "boolean"}))
    assert_frame_equal(read_table(tmp_path / "a.rds"), frame)


@pytest.mark.parametrize("classes", [["factor"], ["ordered", "factor"]])
def test_a_level_made_missing_leaves_the_others_in_order(tmp_path, classes):
    attributes = {"levels": np.array(["low", "refused", "high"]), "class": np.array(classes)}
    column = read_vector(tmp_path, with_attributes([1, 2, 3], **attributes), missing="refused")
    assert column.cat.categories.tolist() == ["low", "high"]
    assert column.cat.codes.tolist() == [0, -1, 1]
    assert column.cat.ordered == ("ordered" in classes)


def test_havens_labels_and_missing_codes_are_used(tmp_path):
    attributes = {
        "class": np.array(["haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"]),
        "labels": with_attributes([1, 2, 9], names=np.array(["Low", "High", "Refused"])),
        "na_values": np.array([9.0]),
    }
    column = read_vector(tmp_path, with_attributes([2, 1, 9], **attributes))
    assert column.cat.categories.tolist() == ["Low", "High"]
    assert column.cat.codes.tolist() == [1, 0, -1]


def test_64_bit_ids_are_exact(tmp_path):
    ids = np.array([2**60, 2**60 + 1])
    vector = with_attributes(ids.view(float), **{"class": "integer64"})
    assert read_vector(tmp_path, vector).tolist() == ids.tolist()


def test_dates_are_dates(tmp_path):
    column = read_vector(tmp_path, with_attributes([365], **{"class": "Date"}))
    assert column.tolist() == [pd.Timestamp("1971-01-01")]


def test_only_data_frames_count_as_tables(tmp_path):
    path = tmp_path / "a.rda"
    rdata.write_rda(path, {"seed": np.arange(3), "survey": pd.DataFrame({"x": [1.5]})})
    assert read_table(path)["x"].tolist() == [1.5]
    rdata.write_rda(path, {"seed": np.arange(3)})
    with pytest.raises(InputError, match="no table of data"):
        read_table(path)


def test_a_workspace_may_hold_objects_that_cannot_be_converted(tmp_path):
    data = convert_python_to_r_data(
        {"a": np.zeros(1), "b": pd.DataFrame({"x": [1.5]})}, file_type="rda"
    )
    broken = with_attributes([1], **{"class": "factor"})  # it has no levels
    data.object.value = (broken, data.object.value[1])
    rdata.unparser.unparse_file(tmp_path / "a.rda", data, file_type="rda")
    assert read_table(tmp_path / "a.rda")["x"].tolist() == [1.5]


def test_an_object_that_only_r_can_read_is_named_as_the_cause(read_text):
    header = b"RDX2\nX\n" + struct.pack(">3i", 2, 0x40500, 0x20300)
    with pytest.raises(InputError, match=r"only R can read.*saveRDS"):
        read_text(header + struct.pack(">i", 252), "a.RData")  # an unbound value, as in a model


def test_numbers_that_r_has_yet_to_write_as_text(tmp_path):
    def deferred(kind, numbers):
        converter = ConverterFromPythonToR()
        scipen = build_r_object(RObjectType.INT, value=np.int32([0]))
        state = build_r_object(
            RObjectType.LIST, value=(build_r_object(kind, value=numbers), scipen)
        )
        names = [converter.convert_to_r_sym(name) for name in ("deferred_string", "base")]
        about = build_r_list([*names, build_r_object(RObjectType.INT, value=np.int32([16]))])
        nothing = build_r_object(RObjectType.NILVALUE)
        data = convert_python_to_r_data(pd.DataFrame({"x": np.zeros(len(numbers))}))
        data.object.value[0] = build_r_object(RObjectType.ALTREP, value=(about, state, nothing))
        rdata.unparser.unparse_file(tmp_path / "a.rds", data, file_type="rds")
        return read_table(tmp_path / "a.rds")["x"].fillna("missing").tolist()

    # The expected texts are what as.character gives in R 4.5.
    integers = np.ma.array(np.int32([7, 0, 100000]), mask=[0, 1, 0])
    assert deferred(RObjectType.INT, integers) == ["7", "missing", "100000"]
    written = ["1e+05", "110000", "123456.7", "1e-04", "1234567890123456", "0.333333333333333"]
    doubles = np.array([*map(float, written[:-1]), 1 / 3, np.nan])
    assert deferred(RObjectType.REAL, doubles) == [*written, "missing"]


def test_havens_variable_label_is_kept(tmp_path):
    read_vector(tmp_path, with_attributes([1], label="Age in years"))
    assert read_table(tmp_path / "a.rds").attrs["labels"] == {"x": "Age in years"}


def test_a_data_frame_in_a_list_is_named_as_in_r(tmp_path):
    path = tmp_path / "a.rda"
    rdata.write_rda(path, {"imputed": [pd.DataFrame({"x": [x]}) for x in (1.5, 2.5)]})
    with pytest.raises(InputError, match=r"'imputed\[\[1\]\]', 'imputed\[\[2\]\]'"):
        read_table(path)
    assert read_table(path, "imputed[[2]]")["x"].tolist() == [2.5]


def test_one_of_several_data_frames_must_be_named(data_file):
    with pytest.raises(InputError, match=r"'apiclus1', 'apiclus2'.*--table.*table="):
        read_table(data_file("api.rda"))
    frame = read_table(data_file("api.rda"), "apistrat")
    assert frame["stype"].value_counts(sort=False).to_dict() == {"E": 100, "H": 50, "M": 50}
    assert frame["pw"].sum() == pytest.approx(6194)  # the schools in the population


@pytest.mark.parametrize(
    ("form", "compression"),
    [("xdr", "gzip"), ("xdr", "bzip2"), ("xdr", "xz"), ("xdr", None), ("ascii", "gzip")],
)
def test_text_is_read_alike_in_every_packing(tmp_path, form, compression):
    words = pd.Series(["Zoë", "a", None, "a", "Zoë", "X\n1"], dtype=object)
    frame = pd.DataFrame({"word": words, "n": np.arange(6.0) / 4})
    rdata.write_rda(tmp_path / "a.rda", {"d": frame}, file_format=form, compression=compression)
    assert_frame_equal(read_table(tmp_path / "a.rda"), frame.astype({"word": "str"}))


def test_a_file_that_ends_inside_its_text_is_refused(tmp_path):
    path = tmp_path / "a.rds"
    rdata.write_rds(
        path, pd.DataFrame({"word": ["first", "second"]}, dtype=object), compression=None
    )
    path.write_bytes(path.read_bytes().partition(b"second")[0] + b"sec")
    with pytest.raises(InputError, match="cut short"):
        read_table(path)
