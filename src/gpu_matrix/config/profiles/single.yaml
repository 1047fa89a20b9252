# One H100, as recorded on driver 580.
gpus:
  - {uuid: GPU-a1b2c3d4-1111-4222-8333-abcdef012345, pci: "00000000:00:06.0"}
