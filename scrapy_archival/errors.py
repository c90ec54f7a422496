"""The error that users are shown without a traceback."""


class ArchiveError(Exception):
    """Bad input or a bad state. The message is one line that names the cause and the cure."""
