"""Dates in a file are read in the order of day, month and year that its owner meant."""

import numpy as np
import pandas as pd
import pytest

from duckrough.predict.stored.format3 import formats_in_readers
from tests.files.test_loggers import read, saved
from tests.support import call, refusal

RANDOM = np.random.default_rng(0)
DAILY = pd.date_range("2021-01-01", periods=1000)
MONTHLY = pd.date_range("2010-01-01", periods=120, freq="MS")
SERIES = {
    "daily": DAILY,
    "shuffled": DAILY[RANDOM.permutation(1000)],
    "a few at random": DAILY[RANDOM.choice(1000, 40)],
    "one month": DAILY[59:90],
    "weekly": DAILY[::7],
    "monthly": MONTHLY,
    "monthly, with gaps": MONTHLY[RANDOM.choice(120, 70)],
    "since 1955": pd.date_range("1955-01-01", "2023-12-01", freq="MS"),
    "days of birth": pd.date_range("1940-01-01", "2005-12-31")[RANDOM.choice(24_000, 200)],
    "quarterly": pd.date_range("2010-01-01", periods=40, freq="QS"),
    "first working days": pd.date_range("2015-01-01", periods=60, freq="BMS"),
    "ends of months": pd.date_range("2015-01-01", periods=60, freq="ME"),
}


def dates_file(folder, texts, name="saved.csv"):
    rows = (f"{text},{at % 7},{'ab'[at % 2]}\n" for at, text in enumerate(texts))
    return saved(folder, "day,x,y\n" + "".join(rows), name)


@pytest.mark.parametrize("series", SERIES)
def test_the_most_regular_reading_is_taken(con, tmp_path, series):
    days = SERIES[series]
    for form in ("%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%y", "%y-%m-%d"):
        _, rows = read(con, dates_file(tmp_path, days.strftime(form)))
        assert [row[0] for row in rows] == list(days.date), form


@pytest.mark.parametrize("form", ["%d/%m/%y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%m/%d/%Y %H:%M"])
def test_the_hours_of_a_few_days(con, tmp_path, form):
    times = pd.date_range("2024-03-04", periods=100, freq="h")
    path = dates_file(tmp_path, times.strftime(form))
    day = call(con, "columns", path, attributes=["day"])[0]
    assert (day["minimum"], day["maximum"]) == (times[0].timestamp(), times[-1].timestamp())


def test_midnight_without_a_time(con, tmp_path):
    times = pd.date_range("2024-03-20", periods=60, freq="h")
    texts = [text.removesuffix(" 00:00") for text in times.strftime("%d.%m.%Y %H:%M")]
    day = call(con, "columns", dates_file(tmp_path, texts), attributes=["day"])[0]
    assert (day["minimum"], day["maximum"]) == (times[0].timestamp(), times[-1].timestamp())


def test_daily_files_have_one_format(con, tmp_path):
    for day in DAILY[:20]:
        dates_file(tmp_path, [f"{day:%m/%d/%Y}"] * 2, f"{day:%Y%m%d}.csv")
    assert [row[0] for row in read(con, tmp_path / "*.csv")[1]][::2] == list(DAILY[:20].date)


def test_another_column_settles_a_doubt(con, tmp_path):
    path = saved(tmp_path, "ordered,sent\n03/01/2024,03/14/2024\n03/02/2024,03/15/2024\n")
    assert [str(row[0]) for row in read(con, path)[1]] == ["2024-03-01", "2024-03-02"]


def test_a_doubt_is_refused_only_where_it_matters(con, tmp_path):
    """Twelve days of January, or the first days of twelve months."""
    texts = DAILY[:12].strftime("%m/%d/%Y")
    path = dates_file(tmp_path, texts)
    assert "day and month could be swapped" in refusal(con, source=path, attributes=["day"])
    assert call(con, "reduct", path)
    path = dates_file(tmp_path, np.repeat(texts, 5))
    assert "by day" in call(con, "validate", path, time="day", folds=2)[0]["held_out"]
    path = dates_file(tmp_path, ["03/04/2024", "01/02/2024", "04/03/2024", "02/01/2024"] * 15)
    assert "could be swapped" in refusal(con, "select", path)
    assert call(con, "validate", path, exclude=["day"], folds=2)


@pytest.mark.parametrize(
    "codes",
    [
        ["10.1.2", "10.1.3", "12.3.4"],
        ["10.1.13", "11.2.10"],
        ["2021.3.5", "2022.1.2"],
        ["4-10-12", "5-1-10"],
    ],
)
def test_versions_are_no_dates(con, tmp_path, codes):
    assert call(con, "columns", dates_file(tmp_path, codes * 9))[0]["role"] == "categorical"


READER = """coalesce(try_strptime("day", '%m/%d/%Y')::DATE::VARCHAR, "day")"""


def test_only_the_format_is_taken_from_a_stored_reader():
    stamp = READER.replace("%Y", "%Y %H:%M:%S").replace("DATE", "TIMESTAMP")
    readers = {"day": READER, "at": stamp, "other": "error('this was run')"}
    assert formats_in_readers(readers) == {"day": "%m/%d/%Y", "at": "%m/%d/%Y %H:%M:%S"}
