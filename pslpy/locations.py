"""Where the package finds its own files, and where it keeps what it compiles."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path


def bundled(name: str) -> Path:
    """The folder `grammar` or `models`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def cache_folder() -> Path | None:
    """A writable folder of this user's, never the installation; None if there is none."""
    from platformdirs import user_cache_path

    chosen = os.environ.get("PSLPY_CACHE_DIR")
    with suppress(RuntimeError):  # a user who has no home, not even by name
        folder = Path(chosen) if chosen else user_cache_path("pslpy")
        if _make_writable(folder):
            return folder
    if not hasattr(os, "getuid"):
        return None
    # Containers often have no home. Cached code is run, so nobody else may have written it.
    folder = Path(tempfile.gettempdir()) / f"pslpy-cache-{os.getuid()}"
    if not _make_writable(folder):
        return None
    status = folder.lstat()
    return folder if status.st_uid == os.getuid() and not status.st_mode & 0o022 else None


def _make_writable(folder: Path) -> bool:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)
