# What `shipped: NAME` stands for. $SUITES is this folder.
x-pytest: &pytest
  PYTEST_DISABLE_PLUGIN_AUTOLOAD: 1
  PYTEST_ADDOPTS: null
  PYTEST_PLUGINS: null

interop:
  pytest: [-c, $SUITES/pytest.ini, $SUITES/test_interop.py]
  env: *pytest
  needs: [graphics, cuda]

canary:
  pytest: [-c, $SUITES/pytest.ini, $SUITES/test_canary.py]
  env: *pytest
  gpus: [1]
  forms: [index]
  options: [empty]  # which exposes the fault on a single GPU too
  needs: [graphics]
  expect: graphics-on-hidden-gpu

conformance:
  pytest: [-c, $SUITES/pytest.ini, $SUITES/test_conformance.py]
  env: *pytest
  strategy: control
  needs: [graphics, cuda]

ucx:
  command: [python, $SUITES/ucx_self.py]
  install: [libucx-cu12==1.22.0, cuda-bindings>=12.8]
  env:
    UCX_TLS: self,sm,cuda_copy,cuda_ipc
    UCX_MM_ERROR_HANDLING: y
    UCX_VFS_ENABLE: n
  gpus: [1]
  forms: [index]
  axes: {ERROR_MODE: [none, peer]}
  same: [lanes]
  needs: [cuda]
  timeout: 2m

mpi:
  command: [python, $SUITES/mpi_launch.py]
  conda: [openmpi=5.0.11]
  install: [mpi4py>=4.1, cuda-bindings>=12.8]
  env:
    OMPI_MCA_pml: ob1
    OMPI_MCA_opal_cuda_support: 1  # conda-forge's build has it, turned off
  gpus: [1, 2]
  forms: [index]
  axes: {STARTUP_ORDER: [context-first, mpi-first, cuinit-first]}
  same: [transport]
  needs: [cuda]
  timeout: 2m
