"""`gpu-matrix snippet`."""

from gpu_matrix.errors import ExitCode
from gpu_matrix.fixes.snippets import LANGUAGES
from gpu_matrix.options import SnippetOptions


def main(options: SnippetOptions) -> int:
    """Prints a module or a header for a project to paste."""
    print(LANGUAGES[options.language](options.api), end="")
    return ExitCode.OK
