import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from eigencut.compute import threads


def test_each_block_is_run_once_and_put_in_its_place(monkeypatch):
    def unguarded_enumerate(values):
        """Like `enumerate` without the GIL, it cannot be shared between threads."""
        for pair in enumerate(values):
            time.sleep(0.0001)
            yield pair

    monkeypatch.setattr(threads, "enumerate", unguarded_enumerate, raising=False)
    calls = []
    with threads.use_threads(4):
        results = threads.map_blocks(lambda rows: calls.append(rows.start) or rows.start, 600, 3)
    assert results == sorted(calls) == list(range(0, 600, 3))


def test_a_thread_that_outlives_the_main_one():
    code = """
import threading
from eigencut.compute.threads import map_blocks, use_threads
def late():
    threading.main_thread().join()
    with use_threads(2):
        print(map_blocks(lambda rows: rows.start, 3, 1))
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[0, 1, 2]"


class Mkl(threading.local):
    internal_api, count = "mkl", 8

    def get_num_threads(self):
        return self.count

    def set_num_threads(self, count):
        self.count = count


def test_a_limit_that_binds_one_thread_is_set_and_restored_in_each(monkeypatch):
    mkl, together = Mkl(), threading.Barrier(2, timeout=30)
    monkeypatch.setattr(threads, "_loaded_blas", lambda: [mkl])
    monkeypatch.setattr(threads, "_shared", threads._Shared())

    def count_beside_another(_):
        together.wait()
        return mkl.count

    def fit(_):
        with threads.use_threads(1):
            during = count_beside_another(None)
        return during, mkl.count

    with threads.use_threads(2):
        assert threads.map_blocks(count_beside_another, 2, 1) == [1, 1]
    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(fit, range(2))) == [(1, 8), (1, 8)]
