"""Times a training step on a simulated GPU against the same step on CPU tensors. See docs/performance.md.

python ci/pytorch_benchmark.py [PYTHON]      PYTHON has a CUDA build of PyTorch, and is by default this one
"""

import statistics
import subprocess
import sys
from typing import NamedTuple

from timing import HOST

ROUNDS = 3
MODELS = ("transformer", "tiny transformer", "convolutions", "LSTM")
TRAINING = """
import resource, sys, time, torch
from torch import nn

def transformer(width):
    return nn.Sequential(*(nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True) for _ in range(4)))

def convolutions():
    return nn.Sequential(*(nn.Sequential(nn.Conv2d(32, 32, 3), nn.BatchNorm2d(32), nn.ReLU()) for _ in range(4)))

torch.set_num_threads(1)
name, device = sys.argv[1:]
model, shape = {
    "transformer": lambda: (transformer(256), (8, 64, 256)),
    "tiny transformer": lambda: (transformer(32), (2, 16, 32)),
    "convolutions": lambda: (convolutions(), (16, 32, 48, 48)),
    "LSTM": lambda: (nn.LSTM(256, 256, 2), (64, 16, 256)),
}[name]()
batch = torch.randn(shape, device=device)
optimizer = torch.optim.AdamW(model.to(device).parameters())
seconds = []
for _ in range(9):
    started = time.process_time()
    optimizer.zero_grad()
    output = model(batch)
    (output[0] if name == "LSTM" else output).square().mean().backward()
    optimizer.step()
    seconds.append(time.process_time() - started)
print(sorted(seconds)[len(seconds) // 2], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


class Step(NamedTuple):
    """The CPU time of one step, and the peak memory of its process."""

    seconds: float
    megabytes: float


def train(command: list[str]) -> Step:
    return Step(*map(float, subprocess.check_output(command, text=True).split()))


def median(steps: list[Step]) -> Step:
    return Step(*map(statistics.median, zip(*steps, strict=True)))


def main() -> None:
    python = sys.argv[1] if sys.argv[1:] else sys.executable
    print(f"A training step, on CPU tensors with no gpu-matrix and then on {HOST}:")
    for model in MODELS:
        training = [python, "-c", TRAINING, model]
        on_cpu, on_gpu = [], []
        for _ in range(ROUNDS):
            on_cpu.append(train([*training, "cpu"]))
            on_gpu.append(train(["gpu-matrix", "exec", "--host", HOST, "--", *training, "cuda:1"]))
        cpu, gpu = median(on_cpu), median(on_gpu)
        print(
            f"  {model:17} {cpu.seconds * 1000:.0f} ms, {gpu.seconds * 1000:.0f} ms: {gpu.seconds / cpu.seconds:.2f}; "
            f"{cpu.megabytes:5.0f} MB, {gpu.megabytes:5.0f} MB: {gpu.megabytes / cpu.megabytes:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
