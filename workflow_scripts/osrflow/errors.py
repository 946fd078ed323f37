"""The error that users see as one line, without a traceback."""


class UserError(Exception):
    """A problem with the config, the data or the machine. The message says what to change."""
