import gc
import threading
from pathlib import Path

from gatepost.engine.store.database import Store


def test_threads_that_have_ended_leave_no_files_open(tmp_path):
    store = Store(tmp_path / "state.db")

    def open_files_after_a_thread():
        thread = threading.Thread(target=store.value, args=["select count(*) from runs"])
        thread.start()
        thread.join()
        return len(list(Path("/dev/fd").iterdir()))

    gc.disable()
    try:
        counts = [open_files_after_a_thread() for _ in range(50)]
    finally:
        gc.enable()
    assert counts[-1] - counts[0] < 25
