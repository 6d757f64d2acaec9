"""Ends every process that one sandbox command started, once that command closes this program's input.

They are known by a random mark in their environment, which descendants inherit. A walk of the process tree
would miss the plugins that an interrupted engine leaves as orphans.
"""

import sys
import time
from contextlib import suppress

import psutil

MARK = "GPUPOOLS_SANDBOX_RUN"


def _end_marked(mark: str, since: float) -> bool:
    """Kill the processes whose environment carries `mark`, and return whether there were any.

    Processes that started before the time `since` are skipped.
    """
    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.create_time() >= since and process.environ().get(MARK) == mark:
                process.kill()
                found = True
    return found


if __name__ == "__main__":
    started = psutil.Process().create_time()
    sys.stdin.buffer.read()
    for _ in range(100):
        if not _end_marked(sys.argv[1], started):
            break
        time.sleep(0.05)
