"""The errors that users are shown without a traceback."""


class ArchiveError(Exception):
    """Bad input or a bad state. The message is one line that names the cause and the cure."""


class SettingError(ArchiveError):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name
