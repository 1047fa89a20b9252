version: 1
host: simulated:profile.yaml
suites:
  renders:
    pytest: [-q, test_stored.py]
    gpus: [1]
    forms: [index, uuid, mig]
    options: [isolated]
    tests: gpu
    follow_ups: 6
    known: [{test: test_red, reason: stored}]
  kernels: {command: ["true"], masks: ["0"], needs: [hardware]}
  sessions: {nox: [tests], default: false}
  environments: {tox: [py311], default: false}
  vulkan: {shipped: vulkan, default: false}
runners: [{name: gpu, labels: [self-hosted], container: {image: "ubuntu:24.04", env: {A: b}}}]
