"""Files fetched once, checked and kept in a cache."""

import dataclasses
import hashlib
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from kgjax.core import locations
from kgjax.errors import KgjaxError

# Called with a description, the bytes done and the total, which is 0 if unknown.
type OnProgress = Callable[[str, int, int], None]

_HOST = "https://raw.githubusercontent.com"
# A busy server is asked again after 0, 2, 4 and 8 seconds, or when it says, up to a minute later.
_BUSY, _RETRIES, _BACKOFF_SECONDS, _LONGEST_WAIT_SECONDS = (429, 500, 502, 503, 504), 4, 1.0, 60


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
        return locations.cache_folder() / self.repository.partition("/")[2] / self.path

    def is_at(self, path: Path) -> bool:
        """Whether `path` holds exactly this file."""
        try:
            raw = path.read_bytes()
        except OSError:
            return False
        if self.digest.startswith("git:"):
            return "git:" + hashlib.sha1(b"blob %d\0" % len(raw) + raw).hexdigest() == self.digest
        return hashlib.sha256(raw).hexdigest() == self.digest


def ensure_cached(remotes: Sequence[Remote], progress: OnProgress | None = None) -> None:
    """See that the cache holds a sound copy of each file."""
    missing = [remote for remote in remotes if not remote.is_at(remote.cached)]
    for done, remote in enumerate(missing):
        if problem := _download(remote, progress):
            steps = ""
            for other in missing[done:]:
                steps += f"\n  {other.address}\n    into {other.cached.parent}"
                if os.path.exists(other.cached):
                    steps += " (the copy there is damaged)"
            raise KgjaxError(
                f"Could not download {remote.path}: {problem}. Try again, or fetch these yourself:"
                f"{steps}"
            )


def _download(remote: Remote, progress: OnProgress | None) -> str | None:
    """What went wrong, if anything. Only a checked file enters the cache."""
    import requests

    try:
        remote.cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=remote.cached.parent) as scratch:
            partial = Path(scratch, "partial")
            _transfer(remote, partial, progress)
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


def _transfer(remote: Remote, path: Path, progress: OnProgress | None) -> None:
    import requests
    from requests.adapters import HTTPAdapter, Retry

    retry = Retry(
        total=_RETRIES,
        connect=0,
        read=0,
        other=0,
        status_forcelist=_BUSY,
        backoff_factor=_BACKOFF_SECONDS,
        retry_after_max=_LONGEST_WAIT_SECONDS,
        raise_on_status=False,
    )
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        with session.get(remote.address, stream=True, timeout=30) as reply, path.open("wb") as file:
            reply.raise_for_status()
            total = int(reply.headers.get("content-length", 0))
            for chunk in reply.iter_content(1 << 16):
                file.write(chunk)
                if progress:
                    # The total may be that of a compressed transfer.
                    done = min(file.tell(), total) if total else file.tell()
                    progress(f"Downloading {remote.path}", done, total)
