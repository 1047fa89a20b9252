# A software entry ahead of two GPUs. Composed.
gpus: 2
egl: [software, 0, 1]
