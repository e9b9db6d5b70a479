"""Outside data files: where each comes from, and how to get a verified copy."""

import hashlib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from svybayes.errors import InputError, MissingDataError
from svybayes.files.atomic import written_whole

FOLDER_VARIABLE = "SVYBAYES_DATA"
TIMEOUT_SECONDS = 10  # of silence from the server, so a slow download still finishes
RETRIES = 4
BACKOFF_SECONDS = 0.5  # doubled at each retry


@dataclass(frozen=True)
class Source:
    """A file's public address, its SHA-256 checksum and whom to credit."""

    url: str
    sha256: str
    credit: str


@dataclass(frozen=True)
class Catalogue:
    """The outside files by name, and the folder that downloads go to.

    When the environment variable ``SVYBAYES_DATA`` names a folder, files are read from there
    alone and the network is never used.
    """

    sources: Mapping[str, Source]
    folder: Path
    place: str | None = None  # what messages call the folder, if its last name would not do

    def locate(self, name: str) -> Path | None:
        """Return the file's path if it is present, without downloading or verifying it."""
        if name not in self.sources:
            raise InputError(f"The catalogue has no {name!r}. It lists {', '.join(self.sources)}.")
        path = (_supplied_folder() or self.folder) / name
        return path if path.is_file() else None

    def fetch(self, name: str) -> Path:
        """Return the path of a verified copy of the file, downloading it if need be.

        Raises
        ------
        MissingDataError
            If there is no such copy. The message says why and how to supply one. It holds no
            absolute path, so it can be published.
        """
        path = self.locate(name)
        if path is None:
            if _supplied_folder():
                raise self._missing(name, f"it is not in {self._place()}")
            return self._download(name)
        # A copy that differs may be someone's work, so it is never replaced.
        try:
            with path.open("rb") as file:
                checksum = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            reason = f"the copy in {self._place()} cannot be read ({error.strerror})"
            raise self._missing(name, reason) from error
        if checksum != self.sources[name].sha256:
            raise self._missing(name, f"the copy in {self._place()} has the wrong checksum")
        return path

    def _download(self, name: str) -> Path:
        import requests
        from requests.adapters import HTTPAdapter
        from urllib3 import Retry

        # A busy server is asked again. With no network, one more try is enough to know.
        retry = Retry(
            RETRIES,
            connect=1,
            read=1,
            status_forcelist=(429, 500, 502, 503, 504),
            backoff_factor=BACKOFF_SECONDS,
            raise_on_status=False,
            respect_retry_after_header=False,  # it may ask for hours
        )
        source, path = self.sources[name], self.folder / name
        try:
            with requests.Session() as session:
                for scheme in ("http://", "https://"):  # a redirect may lead anywhere
                    session.mount(scheme, HTTPAdapter(max_retries=retry))
                response = session.get(source.url, timeout=TIMEOUT_SECONDS)
                response.raise_for_status()
        except requests.TooManyRedirects as error:
            raise self._missing(name, "the server redirected it too many times") from error
        except requests.exceptions.ChunkedEncodingError as error:
            raise self._missing(name, "the download was cut short, so try again") from error
        except requests.RequestException as error:
            reason = (
                "the connection to the server failed"
                if error.response is None
                else f"the server answered with status {error.response.status_code}"
            )
            raise self._missing(name, reason) from error
        if hashlib.sha256(response.content).hexdigest() != source.sha256:
            raise self._missing(name, "the download has the wrong checksum")
        try:
            with written_whole(path, overwrite=True) as temporary:  # another job may be first
                temporary.write_bytes(response.content)
        except InputError as error:
            if path.is_file():  # Windows cannot replace the copy that another job is reading
                return self.fetch(name)
            raise self._missing(name, f"it could not be saved in {self._place()}") from error
        return path

    def _place(self) -> str:
        if _supplied_folder():
            return f"the folder that {FOLDER_VARIABLE} names"
        return self.place or f"the folder {self.folder.name}/"

    def _missing(self, name: str, reason: str) -> MissingDataError:
        otherwise = (
            f"unset {FOLDER_VARIABLE} to have it downloaded"
            if _supplied_folder()
            else f"set {FOLDER_VARIABLE} to a folder that holds it"
        )
        return MissingDataError(
            f"The data file {name} is not available: {reason}. "
            f"Save {self.sources[name].url} in {self._place()}, or {otherwise}."
        )


def load_catalogue(path: str | os.PathLike[str]) -> Catalogue:
    """Read a catalogue from a TOML file. Downloads go to the folder that holds it."""
    file = Path(path).absolute()
    entries = tomllib.loads(file.read_text(encoding="utf-8"))
    return Catalogue({name: Source(**entry) for name, entry in entries.items()}, file.parent)


def _supplied_folder() -> Path | None:
    folder = os.environ.get(FOLDER_VARIABLE)
    return Path(folder).expanduser() if folder else None
