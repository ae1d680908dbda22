import subprocess
import sys
import time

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
