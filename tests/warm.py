"""Hands a closed session's idle workers to the next one, since importing a runtime takes longer than most tests."""

import os
import threading
from pathlib import Path

from liteconform.runtimes.pool import Pool

KEPT = 16
UNSEEN_BY_WORKERS = ("LITECONFORM_CACHE", "PYTEST_CURRENT_TEST")


class Spares:
    """A worker is reused only for the same adapter, in the same Python, with the same environment variables."""

    def __init__(self):
        self._idle, self._origins, self._lock = [], {}, threading.Lock()

    def serve(self, patch):
        start, close = Pool._start_once, Pool.close

        def start_or_take(pool):
            variables = {name: value for name, value in os.environ.items() if name not in UNSEEN_BY_WORKERS}
            kind = pool._adapter, pool._python, variables
            with self._lock, pool._roster:
                worker = next((each for each in self._idle if self._origins[each][0] == kind), None)
                if worker and not pool._closed:
                    self._idle.remove(worker)
                    pool._workers.append(worker)
                    return worker, dict(self._origins[worker][1])
            worker, hello = start(pool)
            uses_its_folder = pool._adapter.name == "command" or not Path(pool._python.command[0]).is_absolute()
            if not (pool._python.host or uses_its_folder):
                self._origins[worker] = kind, dict(hello)
            return worker, hello

        def keep_and_close(pool):
            with self._lock:
                for worker in [each for each in pool._idle if each in self._origins]:
                    pool._idle.remove(worker)
                    pool._workers.remove(worker)
                    self._idle.append(worker)
                while len(self._idle) > KEPT:
                    self._idle.pop(0).close()
            close(pool)

        patch.setattr(Pool, "_start_once", start_or_take)
        patch.setattr(Pool, "close", keep_and_close)

    def close(self):
        for worker in self._idle:
            worker.close()
