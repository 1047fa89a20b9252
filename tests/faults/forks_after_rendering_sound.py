"""Renders, then forks a child that computes. Watching it must not start CUDA early."""

import os

import gpu_matrix
import kit

index = gpu_matrix.egl_index(0)
kit.render(index)
if os.fork() == 0:
    kit.compute(0)
    os._exit(0)
assert os.wait()[1] == 0
