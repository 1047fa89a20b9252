version: 1
gpus:
  - {name: Slow, speed: 1, minor: 4, memory: 8192, used: 1024, busy: 30}
  - {name: Fast, speed: 2, uuid: GPU-00000000-1111-4222-8333-444444444444, pci: "0000:65:00.0"}
  - {cuda: false, mig: false}
  - {trouble: denied}
egl: [0, 1, software]
vulkan: [1, software, 0]
driver: 570.86.15
cross_gpu_interop: copy
