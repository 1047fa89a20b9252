version: 1
host: auto  # real GPUs if there are several, decoys around a single one, a simulation with none

suites:
@SUITE@
  interop: {shipped: interop}  # GL and CUDA really share memory on this host
  canary: {shipped: canary}  # a fault made on purpose, so that a green run has shown that it can fail

# Self-hosted GitHub runners. Until one is listed, the workflow runs on the simulated host only.
# runners:
#   - {name: gpu, labels: [self-hosted, linux, gpu], shards: 1}
