"""Reads the command line. argparse would take options such as -lgc and -pm for -l and -p with a value."""

from collections.abc import Iterator, Sequence

from gpu_matrix.smi.errors import OTHER_ERROR, Refusal, Unsupported

Options = dict[str, str]
"""Each option that was given, by its long name, with its value or an empty string."""

SEE_HELP = "Please run 'nvidia-smi -h' for help.\n"
_SWITCHES = {"--help", "--help-query-gpu", "--list-gpus", "--matrix", "--query", "--version", "--xml-format", "topo"}
_NEED_A_VALUE = {"--display", "--filename", "--format", "--id", "--loop-ms", "--query-compute-apps", "--query-gpu"}
_MAY_HAVE_A_NUMBER = {"--loop"}
_LONG_NAMES = {
    "-a": "--query",
    "-d": "--display",
    "-f": "--filename",
    "-h": "--help",
    "-i": "--id",
    "-L": "--list-gpus",
    "-l": "--loop",
    "-lms": "--loop-ms",
    "-m": "--matrix",
    "-q": "--query",
    "-x": "--xml-format",
}


def _words(arguments: Sequence[str]) -> Iterator[str]:
    """Yield the arguments, with --name=value and -i0 as two words each."""
    for argument in arguments:
        if argument.startswith("-") and "=" in argument:
            yield from argument.split("=", 1)
        elif argument[:2] in ("-i", "-l") and argument[2:3].isdecimal():
            yield from (argument[:2], argument[2:])
        else:
            yield argument


def parse(arguments: Sequence[str]) -> Options:
    """Return the options, or raise if there is one that we do not know."""
    options: Options = {}
    words = list(_words(arguments))
    while words:
        word = words.pop(0)
        name = _LONG_NAMES.get(word, word)
        if name in _NEED_A_VALUE and not words:
            raise Refusal(f"ERROR: Option {word} is missing its value. {SEE_HELP}", OTHER_ERROR)
        if name in _NEED_A_VALUE or (name in _MAY_HAVE_A_NUMBER and words and words[0].isdecimal()):
            options[name] = words.pop(0)
        elif name in _SWITCHES or name in _MAY_HAVE_A_NUMBER:
            options[name] = ""
        else:
            raise Unsupported(" ".join(arguments))
    if ("topo" in options) != ("--matrix" in options):
        raise Unsupported(" ".join(arguments))
    return options


def items(value: str) -> list[str]:
    """Return the parts of a value that has commas between them."""
    return [item.strip() for item in value.split(",")]


def check_combination(options: Options) -> None:
    """Raise for options that do not go together."""
    invalid = "Invalid combination of input arguments"
    if options.keys() >= {"--display", "--xml-format"}:
        raise Refusal(f"{invalid}: --display/-d flags can not be combined with -x/--xml-format flags.")
    if "--display" in options and "--query" not in options:
        raise Refusal(f"{invalid}. Specify -q/--query and -d/--display to run a filtered query.  {SEE_HELP}")
    if "--xml-format" in options and "--query" not in options:
        raise Refusal(f"{invalid}. Specify -q/--query and -x/--xml-format to run an XML query.  {SEE_HELP}")
    if options.keys() >= {"--id", "--list-gpus"}:
        raise Refusal(f"ERROR: Option -i is not valid for this command. {SEE_HELP}")
    if "--format" in options and options.keys().isdisjoint({"--query-gpu", "--query-compute-apps"}):
        option = f"--format={options['--format']}"
        raise Refusal(f"ERROR: Option {option} is not recognized. Please run 'nvidia-smi -h'.\n", OTHER_ERROR)
