"""Times tiny PyTorch launches and training steps, watched and on decoys, against the bare GPU, which must be idle.

The processes stay alive and take short turns on one core, so that all meet the same state of the machine.
"""

import statistics
import subprocess
import sys

PROCESSES_OF_EACH_KIND = 3
ROUNDS = 30
EXEC = [sys.executable, "-m", "gpu_matrix", "exec", "--host"]
DECOYS = [*EXEC, "decoy", "--", "env", "CUDA_VISIBLE_DEVICES=5,2"]
PREFIXES = {
    "bare": [],
    "decoy ordinal 1": DECOYS,
    "two decoy ordinals, so that each launch is checked": [*DECOYS, "FIRST_ORDINAL=0"],
    "watched and learning": [*EXEC, "real", "--", "env", "GPU_MATRIX_LEARN=1"],
}
JOBS = ["launch", "training step"]
WORKER = """
import os, sys, time, torch
torch.cuda.set_device(torch.cuda.device_count() - 1)
torch.ones(1, device=int(os.environ.get("FIRST_ORDINAL", torch.cuda.current_device())))
total = torch.zeros(1, device="cuda")
model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(256, 4, batch_first=True), 4).cuda()
optimiser = torch.optim.AdamW(model.parameters())
batch = torch.randn(8, 64, 256, device="cuda")

def launch(times):
    for _ in range(times):
        total.add_(1)

def train(times):
    for _ in range(times):
        model(batch).square().mean().backward()
        optimiser.step()
        optimiser.zero_grad()

os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
for turn, name in enumerate(sys.stdin):
    os.environ["GPU_MATRIX_TEST"] = f"test_{turn}"
    job, times = {"launch": (launch, 3000), "training step": (train, 4)}[name.strip()]
    start = time.perf_counter()
    job(times)
    seconds = time.perf_counter() - start
    torch.cuda.synchronize()
    print(seconds / times * 1e6, flush=True)
"""


def start_worker(prefix: list[str]) -> "subprocess.Popen[str]":
    command = [*prefix, sys.executable, "-c", WORKER]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


def take_turn(worker: "subprocess.Popen[str]", job: str) -> float:
    """Returns the microseconds that the job takes."""
    assert worker.stdin
    assert worker.stdout
    worker.stdin.write(f"{job}\n")
    return float(worker.stdout.readline())


def play_round(workers: "list[tuple[str, subprocess.Popen[str]]]", job: str) -> dict[str, float]:
    """Gives each worker a turn, and returns the median time of each kind."""
    workers.reverse()
    times = [(kind, take_turn(worker, job)) for kind, worker in workers]
    return {kind: statistics.median(time for its_kind, time in times if its_kind == kind) for kind in PREFIXES}


def print_costs(job: str, rounds: list[dict[str, float]]) -> None:
    print(f"bare: {statistics.median(times['bare'] for times in rounds):.2f} microseconds a {job}")
    for kind in list(PREFIXES)[1:]:
        low, median, high = statistics.quantiles(times[kind] / times["bare"] for times in rounds)
        added = statistics.median(times[kind] - times["bare"] for times in rounds)
        print(f"  {kind}: {added:+.2f}, and {median:.3f} times as long, with quartiles {low:.3f} and {high:.3f}")


def main() -> None:
    workers = [(kind, start_worker(PREFIXES[kind])) for _ in range(PROCESSES_OF_EACH_KIND) for kind in PREFIXES]
    for job in JOBS:
        play_round(workers, job)  # which waits for them all to start, and to load their kernels
        print_costs(job, [play_round(workers, job) for _ in range(ROUNDS)])
    for _, worker in workers:
        worker.communicate()


if __name__ == "__main__":
    main()
