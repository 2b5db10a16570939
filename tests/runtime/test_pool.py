import threading

import pytest

from icewright.runtime.pool import Pool
from icewright.runtime.resources import Resources


@pytest.mark.parametrize("ahead", [1, 25, 30, 10_000])
def test_chained_results_come_in_order(ahead):
    with Pool(Resources.of(threads=3)) as pool:
        found = pool.chain(lambda task: ((task, n) for n in range(task)), range(12), ahead=ahead, weight=lambda _: 10)
        assert list(found) == [(task, n) for task in range(12) for n in range(task)]


def test_a_later_task_runs_ahead_by_weight_and_no_further():
    made, has_paused = [], threading.Event()

    def task(name):
        for number in range(100):
            if name == "first":
                assert has_paused.wait(30)
            else:
                made.append(number)
                if number == 4:
                    has_paused.set()
            yield name

    with Pool(Resources.of(threads=2)) as pool:
        results = pool.chain(task, ["first", "second"], ahead=50, weight=lambda _: 10)
        assert [next(results) for _ in range(100)] == ["first"] * 100
        assert made == [0, 1, 2, 3, 4]
