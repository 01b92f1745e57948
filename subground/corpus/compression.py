"""A dump's decoded bytes, with proof that none is missing.

The decoders end quietly on some cut or corrupt files. So each is given one more stream after the file's last byte,
which holds `END`. A decoder only gets as far as that if every stream before it was whole.
"""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import zstandard

from subground.corpus.dumps import Dump, reaching
from subground.errors import SubgroundError
from subground.progress import Advance
from subground.store.files import filesystem

END = b"<end of dump>" * 16  # repetitive, so that no compressed stream holds it literally

_LARGEST_WINDOW = 1 << 31
_READ_BYTES = 1 << 18
_S3_READ_AHEAD = {"block_size": 16 << 20, "cache_type": "background", "cache_options": {"maxblocks": 2}}
_ZSTD = b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE = tuple(bytes([first]) + b"\x2a\x4d\x18" for first in range(0x50, 0x60))


class Codec(NamedTuple):
    magic: tuple[bytes, ...]
    open: Callable[[Any], Any]
    compress: Callable[[bytes], bytes]


def _open_zstd(file: Any) -> Any:
    decoder = zstandard.ZstdDecompressor(max_window_size=_LARGEST_WINDOW)
    return decoder.stream_reader(file, read_size=_READ_BYTES, read_across_frames=True)


_PLAIN = Codec((b"",), lambda file: file, bytes)
_CODECS = (
    Codec((_ZSTD, *_ZSTD_SKIPPABLE), _open_zstd, zstandard.compress),
    Codec((b"BZh",), bz2.open, bz2.compress),
    Codec((b"\xfd7zXZ\0",), lzma.open, lambda data: lzma.compress(data, preset=0)),
    Codec((b"\x1f\x8b",), gzip.open, gzip.compress),
    _PLAIN,
)
_OTHER_FORMATS = {
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16 text. Save it as UTF-8, or give the compressed file that it came from",
    (b"PK\3\4", b"7z\xbc\xaf"): "is an archive. Unpack it first",
}


class Decoded(NamedTuple):
    """`readinto` fills a buffer with the next bytes. The last ones are `END`, if the file is whole."""

    readinto: Callable[[memoryview], int]
    compressed: bool


def damaged(dump: Dump) -> SubgroundError:
    return SubgroundError(f"{dump.url} is cut short or corrupt, and added no rows. Download it again.")


@contextmanager
def decoded(dump: Dump, advance: Advance) -> Iterator[Decoded]:
    """Stream the dump, whose format is told by its first bytes. `advance` hears of each read from the file."""
    fs, path = filesystem(dump.url)
    with reaching(dump.url):
        codec = _codec(dump, _head(dump))
        file = fs.open(path, "rb", **_S3_READ_AHEAD)
    source = io.BufferedReader(_Followed(file, codec.compress(END), advance), _READ_BYTES)

    def readinto(buffer: memoryview) -> int:
        with reaching(dump.url):
            try:
                return int(stream.readinto(buffer))
            except (zstandard.ZstdError, lzma.LZMAError, zlib.error, EOFError, gzip.BadGzipFile):
                raise damaged(dump) from None
            except OSError as error:
                if error.args == ("Invalid data stream",):  # bz2 has no error of its own
                    raise damaged(dump) from None
                raise

    with file, codec.open(source) as stream:
        yield Decoded(readinto, codec is not _PLAIN)


def window_bytes(dump: Dump) -> int:
    """The memory that the zstd decoder takes for this file. One that cannot be read fails later, by itself."""
    try:
        return int(zstandard.get_frame_parameters(_head(dump)).window_size)
    except (zstandard.ZstdError, OSError):
        return 0


def _head(dump: Dump) -> bytes:
    fs, path = filesystem(dump.url)
    return bytes(fs.cat_file(path, start=0, end=32)) if dump.size else b""


def _codec(dump: Dump, head: bytes) -> Codec:
    codec = next(codec for codec in _CODECS if head.startswith(codec.magic))
    if codec is not _PLAIN:
        return codec
    if dump.name.endswith(".zst_blocks") or head[4:8] == _ZSTD:
        edition = f"{dump.name.split('.')[0]}.zst"
        raise SubgroundError(f"{dump.url} is in the discontinued .zst_blocks format. Download {edition} instead.")
    for magic, advice in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise SubgroundError(f"{dump.url} {advice}.")
    if head.startswith(bytes(4)) and dump.name.endswith((".zst", ".bz2", ".xz", ".gz")):  # an unfinished torrent
        raise damaged(dump)
    return codec


class _Followed(io.RawIOBase):
    """A file's bytes, followed by `tail`."""

    def __init__(self, file: Any, tail: bytes, advance: Advance) -> None:
        self.file, self.tail, self.advance = file, io.BytesIO(tail), advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self.file.readinto(buffer)
        self.advance(count)
        return count or self.tail.readinto(buffer)
