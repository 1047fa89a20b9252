"""The ways in which a command ends early."""

INVALID_ARGUMENT = 2
NOT_AVAILABLE = 3
NOT_FOUND = 6
DRIVER_NOT_LOADED = 9
OTHER_ERROR = 255


class Refusal(Exception):
    """The real program refuses this too. It prints the message on stdout, and exits with a documented code."""

    def __init__(self, message: str, code: int = INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code


class Unsupported(Exception):
    """The real program may answer this, and we cannot. The arguments name each thing that we lack."""
