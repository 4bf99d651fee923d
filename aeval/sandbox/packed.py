"""Looks inside compressed files, where masking can't reach."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import Any, Literal

from aeval.sandbox.masking import mask_bytes

_MOST_UNPACKED = 64 << 20
_LEAST_COST = 4096  # of a member, so that a million empty ones also reach the limit
_STREAMS: dict[bytes, Any] = {rb"\x1f\x8b\x08": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
# Pictures, sound and arrays, whose text is stored as it is.
_MEDIA = re.compile(rb"(?s)\x89PNG|\xff\xd8\xff|GIF8|RIFF|II\*\0|MM\0\*|ID3|OggS|fLaC|....ftyp|\x93NUMPY")
_PACKED_PNG_TEXT = re.compile(rb"zTXt|iTXt[^\0]{1,79}\0\x01")
_CONTROL = re.compile(rb"[\0-\x06\x0e-\x1a\x1c-\x1f]")
# Parquet, Arrow, Avro, ORC, HDF5, 7z, RAR and zlib; or somewhere within, zip, gzip, Zstandard or LZ4.
_SEALED = re.compile(
    rb"\A(?:PAR1|ARROW1|Obj\x01|ORC|\x89HDF|7z\xbc|Rar!|x[\x01\x5e\x9c\xda])"
    rb"|PK\x03\x04|\x1f\x8b\x08[\0\x08]|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18"
)

Hidden = Literal["a secret", "unknown"] | None


class Unpacker:
    """For several files, which share a limit on what they unpack to."""

    def __init__(self, secrets: tuple[str, ...]) -> None:
        self._secrets, self._room = secrets, _MOST_UNPACKED

    def hidden_in(self, data: bytes) -> Hidden:
        """What would be left in the file after masking."""
        hidden: Hidden = None
        pending = [data]
        while pending:
            each = pending.pop()
            try:
                for member in self._members(each):
                    self._room -= max(len(member), _LEAST_COST)
                    if self._room < 0:
                        return "unknown"
                    if mask_bytes(member, self._secrets) != member:
                        return "a secret"
                    pending.append(member)
            except Exception:  # each format has its own errors for a damaged or encrypted file
                hidden = "unknown"
        return hidden

    def _members(self, data: bytes) -> Iterator[bytes]:
        """None for a plain file. ValueError for one that is packed in a way that we can't read."""
        most = max(self._room, 0) + 1
        if opener := next((opener for magic, opener in _STREAMS.items() if re.match(magic, data)), None):
            yield opener(BytesIO(data)).read(most)
        elif data.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(BytesIO(data))
            for entry in archive.infolist():
                if entry.compress_type > zipfile.ZIP_DEFLATED:  # zipfile unpacks those with no limit
                    raise ValueError
                yield archive.open(entry).read(most)
        elif data[257:262] == b"ustar":
            with tarfile.open(fileobj=BytesIO(data), mode="r:") as tar:
                yield from (
                    file.read(most) for each in tar if each.isfile() and (file := tar.extractfile(each))
                )
        elif _is_sealed(data):
            raise ValueError


def _is_sealed(data: bytes) -> bool:
    if _MEDIA.match(data):
        return data.startswith(b"\x89PNG") and bool(_PACKED_PNG_TEXT.search(data))
    if data.startswith(b"%PDF"):  # even unpacked, its text is in each font's own codes
        return True
    if not _CONTROL.search(data):
        return False
    # A format that we don't know gives its compression away by shrinking no further.
    return bool(_SEALED.search(data)) or len(zlib.compress(data, 1)) > 0.9 * len(data) + 11 > 40
