"""The states in which a crash could leave a folder: one before each write, sync, rename and commit.

Keeping a picture of the folder stands for dying at that moment, so one run gives every crash.
"""

import contextlib
import os
import stat
import threading
from pathlib import Path

from scrapy_archival.frontier.database import Database
from scrapy_archival.job import disk

CHANGES = ("rename", "replace", "unlink", "rmdir", "mkdir", "symlink", "truncate", "ftruncate")


class Crashes:
    """A picture is a dict by relative path: bytes for a file, None for a folder, text for a link."""

    def __init__(self, root, chance):
        self.kills = {}
        self.power_cuts = {}
        self._root = root
        self._chance = chance
        self._lock = threading.RLock()
        self._synced = {}  # By inode: a file's bytes, or a folder's inodes by name
        self._held = {}  # A descriptor for each inode, so that none is used again

    @contextlib.contextmanager
    def watching(self, patch):
        self._sync_all()
        for name in CHANGES:
            patch.setattr(os, name, self._after_a_picture(getattr(os, name)))
        patch.setattr(os, "pwrite", self._torn(os.pwrite))
        patch.setattr(os, "fsync", self._after_a_picture(lambda descriptor: self._sync(os.fstat(descriptor).st_ino)))
        patch.setattr(disk, "sync_volume", self._after_a_picture(lambda folder: self._sync_all()))
        patch.setattr(Database, "execute", self._statements(Database.execute))
        patch.setattr(Database, "transaction", self._transactions(Database.transaction))
        yield self
        self._take_pictures()
        for descriptor in self._held.values():
            os.close(descriptor)

    def _after_a_picture(self, function):
        def wrapper(*arguments, **options):
            with self._lock:
                self._take_pictures()
                return function(*arguments, **options)

        return wrapper

    def _torn(self, pwrite):
        def wrapper(descriptor, data, offset):
            with self._lock:
                pwrite(descriptor, data[: self._chance.randrange(len(data))], offset)
                self._take_pictures()
                return pwrite(descriptor, data, offset)

        return wrapper

    def _statements(self, execute):
        def wrapper(database, statement, *parameters):
            with self._lock:
                is_write = statement.startswith(("INSERT", "UPDATE", "DELETE", "REPLACE"))
                if statement == "COMMIT" or (is_write and not database.connection.in_transaction):
                    self._take_pictures()
                return execute(database, statement, *parameters)

        return wrapper

    def _transactions(self, transaction):
        @contextlib.contextmanager
        def wrapper(database):
            with self._lock, transaction(database):
                yield

        return wrapper

    def _hold(self, path):
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            return str(path.readlink())
        if status.st_ino not in self._held:
            self._held[status.st_ino] = os.open(path, os.O_RDONLY)
        return status.st_ino

    def _now(self, inode):
        descriptor = self._held[inode]
        status = os.fstat(descriptor)
        return self._listings.get(inode, {}) if stat.S_ISDIR(status.st_mode) else os.pread(descriptor, 1 << 30, 0)

    def _look(self):
        self._listings = {}
        for folder, folders, files in os.walk(self._root):
            paths = [Path(folder, name) for name in folders + files if not name.endswith("-shm")]
            listing = self._listings[self._hold(Path(folder))] = {path.name: self._hold(path) for path in paths}
            # SQLite syncs its own files.
            for name in (name for name in listing if name.startswith("job.sqlite") and "journal" not in name):
                self._synced[listing[name]] = self._now(listing[name])
                self._synced.setdefault(self._hold(Path(folder)), {})[name] = listing[name]

    def _sync(self, inode):
        self._look()
        self._synced[inode] = self._now(inode)

    def _sync_all(self):
        self._look()
        self._synced |= {inode: self._now(inode) for inode in self._held}

    def _take_pictures(self):
        self._look()
        keeps_names = self._chance.random() < 0.5

        def after_a_power_cut(inode):
            now = self._now(inode)
            return now if keeps_names and isinstance(now, dict) else self._synced.get(inode, type(now)())

        for pictures, content in (self.kills, self._now), (self.power_cuts, after_a_power_cut):
            picture = dict(_walk(Path(), self._hold(self._root), content))
            pictures.setdefault(hash(frozenset(picture.items())), picture)


def _walk(path, inode, content):
    found = inode if isinstance(inode, str) else content(inode)
    yield path, None if isinstance(found, dict) else found
    for name, child in found.items() if isinstance(found, dict) else ():
        yield from _walk(path / name, child, content)


def restore(picture, root):
    for path, content in picture.items():
        if content is None:
            (root / path).mkdir(parents=True)
        elif isinstance(content, str):
            (root / path).symlink_to(content)
        else:
            (root / path).write_bytes(content)
    return root
