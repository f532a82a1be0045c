import os

import numpy as np
import pytest
import safetensors.numpy

from kgjax.core import storage
from kgjax.errors import KgjaxError
from tests.support import assert_close

TABLE = np.arange(12, dtype=np.float32).reshape(3, 4)
ARRAYS = {"a": {"strided": TABLE.T, "none": TABLE[:0]}, "scalar": np.int32(3), "mask": TABLE > 4}
DOCUMENT = {"labels": ["007", "NaN", "樹"]}


@pytest.fixture
def path(tmp_path):
    storage.write_archive(tmp_path / "file", "model", ARRAYS, DOCUMENT)
    return tmp_path / "file"


def test_what_is_written_is_read(path):
    arrays, document = storage.read_archive(path, "model")
    assert_close(arrays, ARRAYS, 0)
    assert document == DOCUMENT and arrays["mask"].dtype == bool
    assert list(path.parent.iterdir()) == [path]


def test_any_changed_byte_and_any_cut_is_noticed(path):
    raw = path.read_bytes()
    for i in range(len(raw)):
        for damaged in (raw[:i], raw[:i] + bytes([raw[i] ^ 2]) + raw[i + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(KgjaxError, match="file"):
                storage.read_archive(path, "model")


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        storage.write_archive(path, "model", ARRAYS, DOCUMENT)
    with pytest.raises(KgjaxError, match="upgrade kgjax"):
        storage.read_archive(path, "model")


def test_other_files_are_refused(path):
    with pytest.raises(KgjaxError, match="is not a kgjax checkpoint"):
        storage.read_archive(path, "checkpoint")
    safetensors.numpy.save_file({"x": TABLE}, path)
    with pytest.raises(KgjaxError, match="is not a kgjax model"):
        storage.read_archive(path, "model")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    raw = path.read_bytes()
    with pytest.raises(KgjaxError, match="No space left"), storage.replacing(path) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert path.read_bytes() == raw and list(path.parent.iterdir()) == [path]


def test_files_get_the_permissions_of_the_umask(path):
    previous = os.umask(0o027)
    try:
        storage.write_archive(path, "model", ARRAYS, DOCUMENT)
    finally:
        os.umask(previous)
    assert path.stat().st_mode & 0o777 == 0o640
