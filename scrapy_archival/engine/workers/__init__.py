"""``ARCHIVE_WORKERS``: one job in several processes. The parent crawls too, and speaks for them all."""
