import numpy as np

from kgjax.core.arrays import NO_ROW
from kgjax.graph.rows import unique_rows

IDS = np.int32([[7, 2], [7, 0]]), np.int32([2, 9])


def test_each_row_is_named_once_and_found_again():
    rows = unique_rows(10, *IDS)
    assert rows.listed(10).tolist() == [0, 2, 7, 9, NO_ROW, NO_ROW]
    assert rows.find(IDS[0]).tolist() == [[2, 1], [2, 0]]


def test_a_table_no_larger_than_the_ids_is_taken_whole():
    rows = unique_rows(3, np.int32([2, 2, 2]))
    assert rows.ids is None
    assert rows.listed(3).tolist() == [0, 1, 2]
    assert rows.find(np.int32([2])).tolist() == [2]
