"""The one exception that users are meant to see."""


class InputError(ValueError):
    """A task, file or setting that cannot be used. The message is one line and names the cause."""
