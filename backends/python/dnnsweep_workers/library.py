"""Which build of a framework was loaded."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from .protocol import Json

_DIGEST_LENGTH = 12
_COMMIT_LENGTH = 12


def release(name: str, version: str, commit: str | None) -> str:
    """A build that was not made in a git checkout has no commit, or a word such as `Unknown`."""
    found = re.match(r"[0-9a-f]{7,}", commit or "")
    return f"{name} {version}" + (f" (commit {found[0][:_COMMIT_LENGTH]})" if found else "")


def _loaded_files(names: str) -> list[Path]:
    """The real paths of the shared libraries in this process whose names, before `.so`, match."""
    maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
    paths = {Path(each) for each in re.findall(r"^[^/\n]*(/.*)$", maps, re.MULTILINE)}
    return sorted(path for path in paths if re.fullmatch(rf"({names})\.so[.\d]*", path.name))


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _cached_sha256(path: Path) -> str:
    """These files have hundreds of megabytes. Any write to one changes its ctime, and so its cache entry."""
    status = path.stat()
    key = os.fsencode(f"{path} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    entry = Path(cache, "dnnsweep/digests", hashlib.sha256(key).hexdigest())
    with suppress(OSError):
        if re.fullmatch(r"[0-9a-f]{64}", known := entry.read_text(errors="replace")):
            return known
    digest = _sha256(path)
    with suppress(OSError):  # without a cache, every start reads the file
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_text(digest)
    return digest


def describe_library(releases: str, main: str, others: str) -> Json:
    """`main` and `others` match the names of the files that compute. The digest covers them all."""
    digests = sorted(map(_cached_sha256, _loaded_files(f"{main}|{others}")))
    digest = hashlib.sha256(" ".join(digests).encode()).hexdigest()[:_DIGEST_LENGTH]
    return {
        "library": f"{releases}, digest {digest}" if digests else releases,
        "library_path": next(map(str, _loaded_files(main)), None),
    }
