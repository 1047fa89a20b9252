"""Asks nvidia-smi about each GPU in turn."""

import subprocess

import kit

for index in range(kit.nvml_count()):
    subprocess.run(["nvidia-smi", f"--id={index}", "--query-gpu=memory.free", "--format=csv"], check=True)
kit.compute(0)
