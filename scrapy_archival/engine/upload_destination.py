"""Where a job's files are uploaded to."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePath
from urllib.parse import quote, unquote, urlsplit

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object
from w3lib.url import file_uri_to_path

from scrapy_archival.errors import ArchiveError
from scrapy_archival.logins.masking import HIDDEN

_LIBRARIES = {"s3": ("boto3", "'scrapy-archival[s3]'"), "gs": ("google.cloud.storage", "google-cloud-storage")}
_SECRET_SETTINGS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
# Scrapy's storages take a path as it is written, so only what would end it is escaped.
_ENDS_PATH = re.compile(r"[?#;\x00-\x1f]")


@dataclass(frozen=True)
class Destination:
    setting: str
    uri: str
    secrets: tuple[str, ...]

    @classmethod
    def read(cls, settings: BaseSettings) -> Destination:
        given = {name: str(settings[name]) for name in ("ARCHIVE_UPLOAD_URI", "S3DIR") if settings[name]}
        if len(given) > 1:
            raise ArchiveError("ARCHIVE_UPLOAD_URI and S3DIR are both set. Remove one of them.")
        [(setting, uri)] = given.items()
        try:
            parts = urlsplit(uri)
            parts.port  # noqa: B018  It is parsed when asked for.
        except ValueError:
            parts = None
        if not parts or (parts.scheme and ("?" in uri or "#" in uri or (parts.netloc and "@" in parts.path))):
            raise ArchiveError(
                f"{setting} is not a storage URI. Write it as s3://bucket/folder/, with S3 keys in AWS_ACCESS_KEY_ID "
                "and AWS_SECRET_ACCESS_KEY; percent-encode an FTP password."
            )
        secrets = [parts.password, unquote(parts.password or ""), *map(settings.get, _SECRET_SETTINGS)]
        secrets += [parts.username] if parts.scheme == "s3" else []
        return cls(setting, uri, tuple(map(str, filter(None, secrets))))

    def __str__(self) -> str:
        return re.sub(r"(?<=://)[^/]*@", "", self.uri, count=1)

    @property
    def scheme(self) -> str:
        return urlsplit(self.uri).scheme

    @property
    def folder(self) -> Path | None:
        """Set if the destination is on this machine."""
        if self.scheme not in ("", "file"):
            return None
        return Path(file_uri_to_path(self.uri) if self.scheme else self.uri).expanduser().resolve()

    @property
    def label(self) -> str:
        """A short name, which stays the same when a password is changed."""
        return hashlib.sha256(str(self.folder or self).rstrip("/").encode(errors="replace")).hexdigest()[:12]

    def check(self, settings: BaseSettings, job: Path) -> None:
        """Refuse what no retry could mend. Nothing is contacted."""
        storages = {scheme: path for scheme, path in settings.getwithbase("FEED_STORAGES").items() if path}
        known = sorted(storages.keys() - {"", "stdout"})
        if self.setting == "S3DIR" and self.scheme != "s3":
            raise self._refusal("Write it as s3://bucket/folder/, or use ARCHIVE_UPLOAD_URI for other storages")
        if self.scheme and self.scheme not in known:
            raise self._refusal(f"Begin it with one of {', '.join(f'{scheme}://' for scheme in known)}")
        if "%(" in self.uri:
            raise self._refusal("Leave the placeholder out: each job and launch gets a folder of its own")
        if folder := self.folder:
            self._check_folder(folder, job.resolve())
            return
        if self.scheme in ("s3", "gs", "ftp", "ftps") and not urlsplit(self.uri).hostname:
            raise self._refusal(f"Name the bucket or server, as in {self.scheme}://NAME/folder/")
        module, package = _LIBRARIES.get(self.scheme, (None, None))
        try:
            load_object(storages[self.scheme])
            if module:
                import_module(module)
        except (ImportError, NameError, ValueError) as error:
            cure = f"Run: pip install {package}" if package else "Check FEED_STORAGES"
            raise self._refusal(f"Its storage cannot be loaded ({error}). {cure}") from None

    def uri_of(self, path: PurePath) -> str:
        """*path* begins with the names of the job and of the launch."""
        if self.setting == "S3DIR" and path.parts[2] == "warcs":  # Where scrapy-warc puts them
            start, rest = self.uri if urlsplit(self.uri).path else f"{self.uri}/", path.name
        else:
            start, rest = self.uri.rstrip("/") + "/", path.as_posix()
        return start + _ENDS_PATH.sub(lambda match: quote(match[0]), rest)

    def without_secrets(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, HIDDEN)
        return text

    def _check_folder(self, folder: Path, job: Path) -> None:
        if self.scheme and urlsplit(self.uri).netloc not in ("", "localhost"):
            raise self._refusal("Write a folder with three slashes, as in file:///srv/archives/")
        if (folder / job.name).resolve().is_relative_to(job):
            raise self._refusal("The files would land in the job's own directory. Name another folder")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._refusal(f"The folder cannot be made ({error.strerror}). Name another") from None

    def _refusal(self, cure: str) -> ArchiveError:
        return ArchiveError(f"{self.setting} cannot be {str(self)!r}. {cure}.")
