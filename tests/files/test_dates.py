"""Dates in a file are read in the order of day, month and year that its owner meant."""

import json
from io import BytesIO

import numpy as np
import pytest

import duckrough
from duckrough.predict.stored import codec
from duckrough.table.date_text import formats_in_readers
from tests.support import call, column

READER = """coalesce(try_strptime("day", '%m/%d/%Y')::DATE::VARCHAR, "day")"""


def test_only_the_format_is_taken_from_a_stored_reader():
    stamp = READER.replace("%Y", "%Y %H:%M:%S").replace("DATE", "TIMESTAMP")
    readers = {"day": READER, "at": stamp, "other": "error('this was run')"}
    assert formats_in_readers(readers) == {"day": "%m/%d/%Y", "at": "%m/%d/%Y %H:%M:%S"}


@pytest.mark.parametrize("reader", [READER, f"{READER} || error('this was run')"])
def test_a_model_of_format_3_reads_its_dates_and_runs_nothing(con, tmp_path, monkeypatch, reader):
    def as_format_3(model, to_bytes=codec.to_bytes):
        arrays = dict(np.load(BytesIO(to_bytes(model))))
        document = json.loads(arrays["json"].tobytes()) | {"version": 3}
        parts = document["model"]["model"]
        del parts["date_formats"]
        parts["date_readers"] = {"pairs": [["day", reader]]}
        arrays["json"] = np.frombuffer(json.dumps(document).encode(), "u1")
        np.savez(file := BytesIO(), **arrays)
        return file.getvalue()

    monkeypatch.setattr(codec, "to_bytes", as_format_3)
    days = "SELECT DATE '2024-01-01' + range::INT AS day, isodow(day) > 5 AS rest FROM range({})"
    for name, size in (("source", 200), ("new", 12)):  # The new days could be months.
        con.execute(
            f"COPY ({days.format(size)}) TO '{tmp_path}/{name}.csv' (DATEFORMAT '%m/%d/%Y')"
        )
    duckrough.fit(con, f"{tmp_path}/source.csv", "rest", independent=True, folds=2)
    found = call(con, "apply", f"{tmp_path}/new.csv", model="rest")
    assert column(found, "predicted") == column(found, "decision")
