import subprocess
import sys

ENDLESS_JUDGING = """
import os, signal
from gpu_matrix.errors import Cancelled
from gpu_matrix.launch import cancellation

cancellation.GRACE_CPU_SECONDS = 0.05
ours = cancellation.Cancellation()
with ours.deferred():
    os.kill(os.getpid(), signal.SIGTERM)
    for limit in (ours.immediate, ours.grace):
        try:
            with limit():
                while True:
                    pass
        except Cancelled as cancelled:
            print(cancelled)
"""


def test_work_that_follows_a_deferred_signal_cannot_go_on_for_ever():
    said = subprocess.check_output([sys.executable, "-c", ENDLESS_JUDGING], text=True, timeout=60)
    assert said == "cancelled by SIGTERM\n" * 2
