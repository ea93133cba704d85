"""Replaces a set of files in a directory atomically, and leaves the directory's other files unchanged.

No system call renames several files together. So each file is first replaced by a symlink to its old
content through one shared symlink, `current`. Pointing `current` at the new files switches all of them in
one rename, and then each symlink is replaced by the regular file. A killed process leaves one complete set
readable, and the next run completes the cleanup.
"""

import errno
import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from polars_catenc._core.atomic import sync_to_disk, translate_write_errors
from polars_catenc._core.local_paths import is_storage_url
from polars_catenc.cli.io.paths import (
    FORMATS,
    Location,
    get_extension,
    matches_any_file,
    reject_input_overwrite,
)
from polars_catenc.errors import StorageError

_MAX_SHA256_BYTES = 2**24
_CHECKSUM_BLOCK_BYTES = 2**20


class OutputDirectory:
    """A locked output directory. Write each file to the path from `stage_file`, then call `commit`."""

    def __init__(
        self, root: Path, manifest_name: str, inputs: Sequence[Location], pool: ThreadPoolExecutor
    ) -> None:
        self._root, self._manifest_name, self._inputs = root, manifest_name, inputs
        self._staging = root / ".catenc-switch"
        self._old, self._new, self._current = (self._staging / name for name in ("old", "new", "current"))
        self._journal = self._staging / "names"
        self.staged_names: list[str] = []
        self._pool = pool
        self._staged_checksums: dict[str, Future[str]] = {}
        self.recover_pending_commit()
        self._checksums = _read_manifest(root / manifest_name)

    def stage_file(self, name: str) -> Path:
        """Returns the temporary path for `name`. Raises if an input, edited or foreign file has the name."""
        destination = self._root / name
        if destination.exists():
            reject_input_overwrite(destination, self._inputs)
        if os.path.lexists(destination) and not self.matches_manifest(name):
            raise StorageError(
                f"{str(destination)!r} would be overwritten, but it was edited, or another job wrote it. "
                f"Move it{', pass it as --recipe,' if name == 'recipe.toml' else ''} or give --out another "
                "directory."
            )
        self.staged_names.append(name)
        return self.get_staging_path(name)

    def get_staging_path(self, name: str) -> Path:
        """For a directory whose file names are not known yet. Pass each to `stage_file` afterwards."""
        return _create_parents(self._new / name)

    def finish_file(self, name: str) -> None:
        """Syncs a staged file and computes its checksum, in the background. It must not change afterwards."""
        if name not in self._staged_checksums:
            self._staged_checksums[name] = self._pool.submit(_sync_and_checksum, self._new / name)

    def commit(self, fit_id: str, before_switch: Callable[[], None] = lambda: None) -> None:
        """`before_switch` is the last step that may fail: only one rename follows it."""
        for name in self.staged_names:
            self.finish_file(name)
        checksums = {
            name: checksum
            for name, checksum in self._checksums.items()
            if matches_any_file(self._root / name, self._inputs)
        }
        checksums |= {name: future.result() for name, future in self._staged_checksums.items()}
        stale_names = [
            name for name in self._checksums if name not in checksums and self.matches_manifest(name)
        ]
        manifest = json.dumps({"fit": fit_id, "files": checksums}, indent=2, sort_keys=True)
        _create_parents(self._new / self._manifest_name).write_text(manifest + "\n", encoding="utf-8")
        new_names = [self._manifest_name, *self.staged_names]
        for name in new_names:
            if (self._root / name).exists():
                shutil.copymode(self._root / name, self._new / name)
        _sync_tree(self._new)

        if self._replace_with_symlinks([*new_names, *stale_names]):
            next_link = self._staging / "next"
            next_link.symlink_to(self._new.name)
            before_switch()
            next_link.replace(self._current)
            sync_to_disk(self._staging)
            return
        before_switch()
        for name in new_names:
            (self._new / name).replace(_create_parents(self._root / name))
        for name in stale_names:
            (self._root / name).unlink()

    def recover_pending_commit(self) -> None:
        """Replaces the symlinks of a commit, completed or not, with regular files."""
        with suppress(FileNotFoundError, ValueError):
            for name in json.loads(self._journal.read_text(encoding="utf-8")):
                destination, content = self._root / name, self._current / name
                if not (destination.is_symlink() and destination.readlink() == self._get_link_target(name)):
                    continue
                if content.exists():
                    content.replace(destination)
                else:
                    destination.unlink()
                sync_to_disk(destination.parent)
        shutil.rmtree(self._staging, ignore_errors=True)

    def _replace_with_symlinks(self, names: list[str]) -> bool:
        """Returns False if the file system has no links. Files can then only be replaced one by one."""
        self._old.mkdir()
        try:
            self._current.symlink_to(self._old.name, target_is_directory=True)
            for name in names:
                if (self._root / name).exists():
                    _create_parents(self._old / name).hardlink_to(self._root / name)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            return False
        self._journal.write_text(json.dumps(names), encoding="utf-8")
        sync_to_disk(self._journal)
        _sync_tree(self._old)
        sync_to_disk(self._staging)
        for name in names:
            link, destination = self._staging / "link", _create_parents(self._root / name)
            link.symlink_to(self._get_link_target(name))
            link.replace(destination)
            sync_to_disk(destination.parent)
        return True

    def _get_link_target(self, name: str) -> Path:
        link_directory = (self._root / name).parent.resolve()
        return Path(os.path.relpath(self._staging.resolve() / self._current.name / name, link_directory))

    def matches_manifest(self, name: str) -> bool:
        path, expected = self._root / name, self._checksums.get(name)
        if expected is None or not path.is_file() or path.is_symlink():
            return False
        # Manifests of release 0.1.0 record only the size of a large file.
        return expected == f"{path.stat().st_size} bytes" or expected == _compute_checksum(path)


@contextmanager
def lock_output_directory(
    root: Path,
    inputs: Sequence[Location],
    log_message: Callable[[str], None],
    manifest_name: str = ".catenc.json",
) -> Iterator[OutputDirectory]:
    """Serializes the runs on `root`. The manifest lists the files that this job wrote."""
    from filelock import FileLock, Timeout

    with translate_write_errors(root):
        if root.exists() and not root.is_dir():
            raise StorageError(f"{str(root)!r} is a file, but --out must be a directory for this command.")
        lock = FileLock(_create_parents(root / ".catenc.lock"))
        try:
            acquired_lock = lock.acquire(blocking=False)
        except Timeout:
            log_message(f"Waiting for another run that is writing {root}")
            acquired_lock = lock.acquire()
        with acquired_lock:
            pool = ThreadPoolExecutor()
            directory = OutputDirectory(root, manifest_name, inputs, pool)
            try:
                yield directory
            finally:
                pool.shutdown(cancel_futures=True)
                with suppress(OSError):  # The symlinks still resolve to a complete set of files.
                    directory.recover_pending_commit()


def validate_output_file(out: str, inputs: Iterable[Location], content: str | None = None) -> None:
    """Checks the --out of a command that writes one file. `content` describes it, unless it holds rows."""
    reject_input_overwrite(out, inputs)
    path = Path(out)
    for directory in () if is_storage_url(out) else path.parents[:2]:
        name = path.relative_to(directory).as_posix()
        if any(name in _read_manifest(manifest) for manifest in directory.glob(".catenc*.json")):
            raise StorageError(
                f"{out!r} belongs to an output directory, whose files must all come from one fit. "
                "Give --out another path."
            )
    if content and get_extension(path) in (*FORMATS, ".xlsx", ".toml", ".sql"):
        raise StorageError(
            f"{out!r} has the extension of another file type. Give --out a name for {content}."
        )


def _read_manifest(path: Path) -> dict[str, str]:
    """Returns the checksums by file name, without names that are outside the directory."""
    try:
        checksums = dict(json.loads(path.read_text(encoding="utf-8"))["files"])
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return {}
    return {
        name: checksum
        for name, checksum in checksums.items()
        if not Path(name).anchor and ".." not in Path(name).parts
    }


def _sync_and_checksum(path: Path) -> str:
    sync_to_disk(path)
    return _compute_checksum(path)


def _compute_checksum(path: Path) -> str:
    """Detects edits, so that none is overwritten. Line endings are normalized, as Git may convert them."""
    if (size := path.stat().st_size) <= _MAX_SHA256_BYTES:
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    checksum = 0  # CRC-32 detects accidental edits, and is faster than SHA-256.
    with path.open("rb") as file:
        while block := file.read(_CHECKSUM_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return f"{size} bytes, crc32 {checksum:08x}"


def _create_parents(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _sync_tree(directory: Path) -> None:
    for path in [*directory.rglob("*"), directory]:
        sync_to_disk(path)
