# Two GPUs that EGL lists the other way round, then Mesa's software entry. Composed from public reports.
gpus: 2
egl: [1, 0, software]
