import datetime
import decimal
import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from kgjax.data.load import load_dataset

UUIDS = [uuid.UUID(int=i) for i in range(60)]
DAYS = ["2020-01-01", "2020-01-02 03:04:05"]
COLUMNS = {
    "periods": (pd.period_range("2020-01", periods=2, freq="M"), ["2020-01", "2020-02"]),
    "intervals": (pd.interval_range(0, 2), ["(0, 1]", "(1, 2]"]),
    "uuids": (UUIDS, list(map(str, UUIDS))),
    "durations": (pd.to_timedelta([1, 2], "h"), ["1:00:00", "2:00:00"]),
    "nanoseconds": (pd.to_datetime(DAYS, format="ISO8601").as_unit("ns"), DAYS),
    "seconds": (pd.to_datetime(DAYS, format="ISO8601").as_unit("s"), DAYS),
    "floats": ([12345678901234.0, 0.5, 1e-7], ["12345678901234", "0.5", "1e-7"]),
    "huge floats": ([2.0**70, 1.0], [str(2**70), "1"]),
    "float32": (np.array([0.1, 2], np.float32), ["0.1", "2"]),
    "decimals": ([decimal.Decimal("10.00"), decimal.Decimal("1.50")], ["10", "1.5"]),
    "categories": (pd.Categorical([1.0, 2.5]), ["1", "2.5"]),
    "nullable": (pd.array([2**62 + 1, 1], "Int64"), [str(2**62 + 1), "1"]),
    "truth": ([True, False], ["true", "false"]),
    "bytes": ([b"a", "é".encode()], ["a", "é"]),
}


def heads(source):
    data = load_dataset(source, holdout=0)
    return sorted(data.entities[head] for head in data.train[:, 0])


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_value_has_one_label_in_any_container(tmp_path, kind):
    values, labels = COLUMNS[kind]
    frame = pd.DataFrame({"head": values, "relation": "r", "tail": "x"})
    frame.to_parquet(tmp_path / "facts.parquet")
    for source in (frame, pa.table(frame), tmp_path / "facts.parquet"):
        assert heads(source) == sorted(labels)
    assert heads([(value, "r", "x") for value in (*values, "word")]) == sorted([*labels, "word"])


def test_equal_numbers_are_one_entity_and_unequal_values_stay_apart():
    ones = (1, 1.0, np.float32(1), np.int8(1), decimal.Decimal("1.0"), "1")
    assert heads([(one, "r", "x") for one in ones]) == ["1"]
    assert heads([(x, "r", "x") for x in (True, 2.5)]) == ["2.5", "true"]
    times = (
        datetime.date(2020, 1, 1),
        datetime.datetime(2020, 1, 1, 5),
        np.datetime64("2020-01-01"),
    )
    assert heads([(x, "r", "x") for x in times]) == ["2020-01-01", "2020-01-01 05:00:00"]


def test_uuids_in_parquet(tmp_path):
    ids = pa.array([x.bytes for x in UUIDS], pa.uuid())
    parquet.write_table(pa.table({"h": ids, "r": ["r"] * 60, "t": ids}), tmp_path / "a.parquet")
    assert heads(tmp_path / "a.parquet") == list(map(str, UUIDS))


def test_periods_in_a_process_that_has_not_imported_pandas(tmp_path):
    periods, labels = COLUMNS["periods"]
    pd.DataFrame({"h": periods, "r": "r", "t": periods}).to_parquet(tmp_path / "a.parquet")
    code = "import sys, kgjax; print(kgjax.load_dataset(sys.argv[1], holdout=0).entities)"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.parquet"])
    assert printed.decode().strip() == str(labels)
