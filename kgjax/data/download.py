"""Files fetched once, checked and kept in a cache."""

import dataclasses
import hashlib
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import pooch

from kgjax.errors import KgjaxError

# Called with a description, the bytes done and the total, which is 0 if unknown.
type Progress = Callable[[str, int, int], None]

_HOST = "https://raw.githubusercontent.com"


@dataclasses.dataclass(frozen=True)
class Remote:
    """A file at a fixed commit of a public repository."""

    repository: str
    commit: str
    path: str
    # A SHA-256, or "git:" and a git blob hash.
    digest: str

    @property
    def address(self) -> str:
        host = os.environ.get("KGJAX_MIRROR") or _HOST
        return f"{host.rstrip('/')}/{self.repository}/{self.commit}/{self.path}"

    @property
    def cached(self) -> Path:
        cache = Path(os.environ.get("KGJAX_CACHE") or pooch.os_cache("kgjax")).expanduser()
        return cache / self.repository.partition("/")[2] / self.path

    def is_at(self, path: Path) -> bool:
        """Whether `path` holds exactly this file."""
        try:
            raw = path.read_bytes()
        except OSError:
            return False
        if self.digest.startswith("git:"):
            return "git:" + hashlib.sha1(b"blob %d\0" % len(raw) + raw).hexdigest() == self.digest
        return hashlib.sha256(raw).hexdigest() == self.digest


def fetch(remotes: Sequence[Remote], progress: Progress | None = None) -> None:
    """See that the cache holds a sound copy of each file."""
    missing = [remote for remote in remotes if not remote.is_at(remote.cached)]
    for done, remote in enumerate(missing):
        if problem := _download(remote, progress):
            steps = "".join(
                f"\n  {other.address}\n    into {other.cached.parent}"
                + " (the copy there is damaged)" * os.path.exists(other.cached)
                for other in missing[done:]
            )
            raise KgjaxError(
                f"Could not download {remote.path}: {problem}. Try again, or fetch these yourself:"
                f"{steps}"
            )


def _download(remote: Remote, progress: Progress | None) -> str | None:
    """What went wrong, if anything. Only a checked file enters the cache."""
    import requests

    bar = _Bar(f"Downloading {remote.path}", progress) if progress else False
    try:
        remote.cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=remote.cached.parent) as scratch:
            partial = Path(scratch, "partial")
            download = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=30)
            download(remote.address, str(partial), None)
            if not remote.is_at(partial):
                return "what arrived is cut off or corrupted (its checksum is wrong)"
            partial.replace(remote.cached)
    except requests.HTTPError as error:
        return f"the server answered {getattr(error.response, 'status_code', 'with an error')}"
    except requests.exceptions.ChunkedEncodingError:
        return "the transfer was cut off"
    except requests.RequestException:
        return "the server cannot be reached"
    except OSError as error:
        return f"the cache cannot be written ({error.strerror}; KGJAX_CACHE moves it)"
    return None


@dataclasses.dataclass
class _Bar:
    """The progress bar that pooch expects, passing its news to a callback."""

    description: str
    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, count: int) -> None:
        # Pooch counts whole chunks, and the total may be that of a compressed transfer.
        self.done = min(self.done + count, self.total) if self.total else self.done + count
        self.progress(self.description, self.done, self.total)

    def reset(self) -> None:
        self.total = self.total or self.done

    def close(self) -> None:
        pass
