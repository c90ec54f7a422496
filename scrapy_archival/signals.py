"""The signals that a crawler sends through ``crawler.signals``."""

#: A capture's records are committed. Argument: ``capture``, a :class:`~scrapy_archival.model.Capture` without its body.
capture_stored = object()

#: An archive file is committed, and has its final name. Argument: ``path``.
file_closed = object()

#: The run's last file is closed and its reports are written. Argument: ``folder``, the launch's. Receivers are awaited.
launch_closed = object()
