"""The pytest plugin: `--gpu-matrix`, the `gpus` mark, and the `gl_context` and `gpu_ordinal` fixtures.

pytest loads it at every start, so it imports little, and only the standard library.
"""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from gpu_matrix.errors import GpuMatrixError
from gpu_matrix.fixes.alignment import NoSuchDevice, egl_index, visible_gpus
from gpu_matrix.prepare.front_ends import OPTIONS, in_a_cell, run_arguments
from gpu_matrix.site.marks import GPUS, gpus_needed
from gpu_matrix.site.variables import ORDINAL, SCOPE
from gpu_matrix.vocabulary.terms import MASK, ORDER

FLAG = "--gpu-matrix"
_MARK_HELP = f"{GPUS}(N): the test needs N visible GPUs. It is skipped with fewer, and gpu-matrix gives it such cells."

# Asking the driver takes a process, so its answers are kept for each mask and order.
_Variables = tuple[str | None, str | None]
_egl_indices: dict[tuple[int, _Variables], int | GpuMatrixError] = {}
_counts: dict[_Variables, int] = {}


def _variables() -> _Variables:
    return os.environ.get(MASK), os.environ.get(ORDER)


def pytest_addoption(parser: pytest.Parser) -> None:
    """Adds the flag."""
    parser.getgroup("gpu-matrix").addoption(
        FLAG,
        action="store_true",
        help=f"run this pytest command under {MASK} permutations. {OPTIONS} holds flags for `gpu-matrix run`",
    )


def _this_command(config: pytest.Config) -> list[str]:
    arguments = [os.fspath(argument) for argument in config.invocation_params.args]
    command = [sys.executable, "-m", "pytest", *arguments]
    if arguments == sys.argv[1:]:  # and not those of a call to pytest.main()
        command = [sys.executable, *sys.orig_argv[1:]]
    return [word for word in command if word != FLAG]


def _hand_over_if_asked(config: pytest.Config, options: Namespace) -> None:
    """Replaces this pytest with gpu-matrix. pytest 7 has no quiet way to exit while it reads its arguments."""
    if not getattr(options, "gpu_matrix", False) or options.help or options.version or in_a_cell():
        return
    try:
        arguments = run_arguments(_this_command(config))
    except GpuMatrixError as error:
        raise pytest.UsageError(error) from None
    beside_python = shutil.which("gpu-matrix", path=os.path.dirname(sys.executable))
    program = beside_python or shutil.which("gpu-matrix")  # it may be installed as a tool
    command = [program] if program else [sys.executable, "-m", "gpu_matrix"]
    sys.stdout.flush()
    os.execv(command[0], [*command, *arguments])


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """Hands over to gpu-matrix before any conftest can start CUDA or change the mask."""
    _hand_over_if_asked(early_config, early_config.known_args_namespace)
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """Hands over if a conftest or `exec` loaded this plugin too late for that."""
    _hand_over_if_asked(config, config.option)


def pytest_configure(config: pytest.Config) -> None:
    """Registers the mark."""
    config.addinivalue_line("markers", _MARK_HELP)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """Skips a test that needs more GPUs than are visible."""
    needed = gpus_needed(item)
    if needed is None:
        return
    variables = _variables()
    if variables not in _counts:
        _counts[variables] = visible_gpus()
    if _counts[variables] < needed:
        pytest.skip(f"it needs {needed} visible GPU{'s' if needed > 1 else ''}, and has {_counts[variables]}")


def _egl_index_or_error(ordinal: int) -> int | GpuMatrixError:
    question = (ordinal, _variables())
    if question not in _egl_indices:
        try:
            _egl_indices[question] = egl_index(ordinal)
        except GpuMatrixError as error:
            _egl_indices[question] = error
    return _egl_indices[question]


@pytest.fixture
def gl_context(request: pytest.FixtureRequest) -> Iterator[Any]:
    """A current, headless OpenGL context on the GPU behind CUDA device 0. It skips where there is no such GPU.

    Its value is a pyglet window, where pyglet 2 is installed. Parametrize it indirectly with another ordinal.
    """
    from gpu_matrix.fixes.headless import headless_window

    answer = _egl_index_or_error(getattr(request, "param", 0))
    if isinstance(answer, NoSuchDevice):
        pytest.skip(str(answer))
    if isinstance(answer, GpuMatrixError):
        pytest.fail(str(answer), pytrace=False)
    with headless_window(answer) as window:
        yield window


@pytest.fixture(scope="session")
def gpu_ordinal() -> int:
    """The CUDA ordinal on which a test is to compute and render: the highest in a masked cell, or else 0."""
    from gpu_matrix.site.events import record

    record("ordinal", scope=os.environ.get(SCOPE))
    return int(os.environ.get(ORDINAL, "0"))
