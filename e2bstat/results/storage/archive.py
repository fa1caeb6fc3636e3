"""Files of results: a zip archive of one JSON document and NumPy arrays, with no pickle."""

import io
import json
import math
import os
import secrets
import tokenize
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np

from e2bstat.results.storage.migration import from_format_1
from e2bstat.rows.blocks import Array

FORMAT = 3
MANIFEST = "e2bstat.json"
# A key that no record uses: records name a dict's keys after columns, and no column name holds NUL.
_ARRAY = "\0array"
_NUMBER = "\0number"  # JSON has no infinity and no NaN


def save(record: Mapping[str, Any], path: str | PathLike[str]) -> None:
    """Write a result's record. The file at `path` is replaced whole or not at all."""
    arrays: list[Array] = []

    def encoded(value: Any) -> Any:
        """The value as JSON, with a number in place of each array, which is added to `arrays`."""
        if isinstance(value, Mapping):
            return {name: encoded(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [encoded(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return {_NUMBER: str(value)}
        if not isinstance(value, np.ndarray):
            return value
        arrays.append(value)
        return {_ARRAY: len(arrays) - 1}

    manifest = json.dumps({"format": FORMAT, "record": encoded(record)}, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest)
        for place, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{place}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(2, 0), allow_pickle=False)


def read(path: str | PathLike[str]) -> dict[str, Any]:
    """The record in a file. Each member is checked against its CRC-32 as it is read."""
    with open(located(path), "rb") as file:
        is_zip, advice = file.read(2) == b"PK", "Pass a file that save() wrote"
        try:
            with zipfile.ZipFile(file) as archive:
                if MANIFEST not in archive.namelist():
                    raise _Unreadable(f"is not a saved e2bstat result, or is damaged. {advice}")
                return _record(archive)
        except _Unreadable as error:
            raise ValueError(f"{path} {error}.") from None
        except DAMAGE as error:
            if not is_zip:
                raise ValueError(f"{path} is not a saved e2bstat result. {advice}.") from None
            raise ValueError(f"{path} is damaged or cut short ({error}). Copy or save it again.") from error


def located(path: str | PathLike[str]) -> Path:
    """The absolute path, with ~ and links resolved."""
    return Path(path).expanduser().resolve()


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is written in full."""
    target = located(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    if target.exists():
        # Renaming needs only the folder's permission, so it would replace a read-only file or a device.
        if not (target.is_file() or target.is_dir()):
            raise OSError(f"Cannot write {path}: it is no ordinary file.")
        target.open("ab").close()
    draft = target.with_name(f".e2bstat-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777)  # a private file stays private
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


class _Unreadable(Exception):
    """A sound archive that this version cannot use."""


# All that zipfile, json and NumPy raise on bytes that are not what their headers say, and the
# readers on a record that is not what its kind says.
_PARSING_ERRORS = (zipfile.BadZipFile, tokenize.TokenError, EOFError, OSError, RuntimeError, SyntaxError)
DAMAGE = (*_PARSING_ERRORS, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def _record(archive: zipfile.ZipFile) -> dict[str, Any]:
    """The record in an open archive, in today's format."""
    manifest = _member(archive, MANIFEST)
    version = json.loads(manifest)["format"]
    if version > FORMAT:
        raise _Unreadable(
            f"has format version {version}, from a newer e2bstat; this one reads {FORMAT}. Upgrade e2bstat"
        )
    unread = set(archive.namelist())

    def restore(entry: dict[str, Any]) -> Any:
        if _NUMBER in entry:
            return float(entry[_NUMBER])
        if _ARRAY not in entry:
            return entry
        name = f"{entry[_ARRAY]}.npy"
        unread.remove(name)  # each is read once, so that a small file cannot fill the memory
        return _array(_member(archive, name))

    record = json.loads(manifest, object_hook=restore)["record"]
    return from_format_1(record) if version == 1 else record


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    # Members are stored as they are, so reading takes no more memory than the file has bytes.
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _array(content: bytes) -> Array:
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if math.prod(shape) * max(dtype.itemsize, 1) != len(content) - stream.tell():
        raise ValueError("an array is not of the size that it states")
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)
