"""Windows fit the model, and hold every token between them."""

import numpy as np
import pytest

from loomlet.tasks.answer import sliding_windows
from loomlet.tasks.windows import Frame

FRAME = Frame([-1], [-2], [-2], [-2], 1, 32)
LENGTHS = [0, 1, 13, 14, 15, 29, 30, 31, 61, 500]


@pytest.mark.parametrize("first", LENGTHS)
def test_a_text_or_pair_is_read_whole(first):
    a = list(range(first))
    assert [token for reading in FRAME.windows(a) for token in reading.ids[1:-1]] == a
    for second in LENGTHS:
        b = list(range(1000, 1000 + second))
        readings = FRAME.windows(a, b)
        assert all(len(reading.ids) == len(reading.segments) <= 32 for reading in readings)
        seen = {
            pair for reading in readings for pair in zip(reading.ids, reading.segments, strict=True) if pair[0] >= 0
        }
        assert seen == {(token, 0) for token in a} | {(token, 1) for token in b}


@pytest.mark.parametrize("length", LENGTHS)
def test_each_place_is_wanted_once_with_context(length):
    ids = list(range(length))
    readings = FRAME.around(ids, ids)
    assert [reading.ids[place] for reading in readings for place in reading.wanted] == ids
    for reading in readings:
        assert len(reading.ids) == min(32, length + 2)
        assert reading.wanted[0] > 3 or reading.ids[1] == 0
        assert reading.wanted[-1] < 28 or reading.ids[-2] == length - 1


@pytest.mark.parametrize("length", LENGTHS[1:])
def test_an_answer_may_start_at_each_token_in_one_window(length):
    windows = sliding_windows(FRAME, [1000] * 5, list(range(length)))
    starts = [np.take(each.reading.ids, each.reading.wanted[1:])[each.central == 0] for each in windows]
    assert sorted(np.concatenate(starts)) == list(range(length))
    assert all(len(each.reading.ids) <= 32 for each in windows)
