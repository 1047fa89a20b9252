# The host of cuda-python's report, where the sixth GPU was EGL device 5. The rest is assumed.
gpus: [&b300 {name: NVIDIA B300, memory: 275040}, *b300, *b300, *b300, *b300, *b300, *b300, *b300]
