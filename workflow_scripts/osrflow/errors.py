"""The error that users see as one line, without a traceback."""


class UserError(Exception):
    """A problem with the config, the data or the machine. The message says what to change."""


class Diverged(UserError):
    """Training again with the same settings would end the same way."""

    def __init__(self, run: str, symptom: str) -> None:
        super().__init__(f"{run} diverged: {symptom}. Try a lower learning_rate.")
