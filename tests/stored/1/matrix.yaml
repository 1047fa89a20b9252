version: 1
host: simulated:profile.yaml
share: 1
x-common: &common {timeout: 2m, serial: false, allow_outside: false, default: true}
suites:
  renders:
    <<: *common
    pytest: [test_stored.py]
    install: []
    gpus: [1, all]
    forms: [index, uuid-prefix]
    strategy: quick
    options: []
    needs: [graphics]
    max_cuda_contexts: 2
  facts:
    command: sh -c 'echo lanes=$MODE >> $GPU_MATRIX_FACTS'
    masks: ["0", "1,0"]
    env: {UNUSED: 3.10}
    axes: {MODE: [none, peer, null]}
    exclude: [{MODE: null, gpus: 2}]
    same: [{fact: lanes, tolerance: 20%}]
    known: [{kind: axis-dependent, axis: MODE, reason: stored}]
  unused: {shipped: canary, expect: graphics-on-hidden-gpu, default: false, samples: 2, seed: 1, share: 2, conda: [], python: 3.12}
runners: [{name: gpu, labels: [self-hosted], host: hardware, shards: 2}]
slurm: {gpus: 2, shards: 1, time: 1h, sbatch: {partition: gpu}}
