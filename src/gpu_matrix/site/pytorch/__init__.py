"""Lets a CUDA build of PyTorch run on the simulated host, which has no kernels.

PyTorch's own code still keeps devices, memory, streams and process groups, over the stand-ins for CUDA's runtime and
NCCL. Only its CUDA kernels are replaced, each by the operator's CPU kernel at work on the simulated GPU's memory.

loading.py is the way in, and the only module that may be imported before PyTorch.

PyTorch has no public way to list its kernels or to leave the dispatcher's upper layers, so a few private calls do
that.

Unlike a GPU, every operator accepts a CPU tensor with no dimensions, none is refused as nondeterministic, an index out
of range raises at once, and `expandable_segments` is ignored.
"""
