"""Fixes that a project can paste into its own code.

A snippet is module.txt around a program, which is cuda.py followed by the module of its API. In C it is cuda.h
followed by the header of its API.
"""

import re
from pathlib import Path
from string import Template

APIS = {"egl": "EGL", "nvml": "NVML", "vulkan": "Vulkan"}

_IMPORT = re.compile(r"^import \w+$", re.MULTILINE)
_HEADING = re.compile(r'""".*?"""\n(?:(?:import|from) .*\n|\n)+')
_LAST_LINE = "print(find(int(sys.argv[1])))"


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def snippet(api: str) -> str:
    """Return the text of a module that defines `API_index`, and needs only the standard library."""
    parts = [_read("cuda.py"), _read(f"{api}.py")]
    imports = sorted({line for part in parts for line in _IMPORT.findall(part)})
    bodies = [_HEADING.sub("", part, count=1) for part in parts]
    program = "\n\n".join(["\n".join(imports) + "\n", *bodies, _LAST_LINE])
    fallback = "`ordinal`" if api == "nvml" else "0"
    module = Template(_read("module.txt"))
    return module.substitute(api=api, upper=api.upper(), name=APIS[api], fallback=fallback, program=program)


def header(api: str) -> str:
    """Return the text of a header that defines `API_index`, and needs only -ldl."""
    heading, _, body = _read(f"{api}.h").partition('#include "cuda.h"\n')
    return heading + _read("cuda.h") + body


LANGUAGES = {"python": snippet, "c": header}
