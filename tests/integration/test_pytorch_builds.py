"""Which builds of PyTorch get the stand-ins. These need no PyTorch; tests/pytorch has the tests that do."""

import pytest

IMPORT = "import torch; print('libcudart' in open('/proc/self/maps').read())"


def install_torch(project, version, cuda):
    project.write("torch/__init__.py", "")
    project.write("torch/version.py", f"__version__ = {version!r}\ncuda = {cuda!r}")


def test_a_cpu_build_is_left_alone(project):
    install_torch(project, "2.13.0+cpu", None)
    done = project.python(IMPORT, "--host=simulated:pair")
    assert (done.out, done.err) == ("False\n", "")


@pytest.mark.parametrize(("version", "cuda"), [("2.1.2+cu121", "12.1"), ("2.7.1+cu118", "11.8")])
def test_a_build_that_cannot_be_simulated_is_named(project, version, cuda):
    install_torch(project, version, cuda)
    done = project.python(IMPORT, "--host=simulated:pair")
    assert done.out == "False\n"
    assert f"PyTorch {version}, built for CUDA {cuda}, finds no GPU on the simulated host. Install" in done.err


def test_nothing_is_loaded_without_an_import_of_pytorch(project):
    done = project.python("import sys; print([name for name in sys.modules if 'torch' in name])", "--host=simulated")
    assert done.out == "[]\n"
