version: 1
driver: 580.178.04
cross_gpu_interop: copy
gpus:
  - {name: Slow, speed: 1, minor: 4, memory: 1024, pci: "0000:17:00.0"}
  - {name: Fast, speed: 2, uuid: GPU-00000000-1111-4222-8333-444444444444, cuda: true, mig: false}
egl: [0, 1, {gpu: 1, cuda_extension: false, broken: true}, software]
