"""Makes programs and libraries built for a later glibc load with this machine's."""

import mmap
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path


def rebind_file(path: Path) -> None:
    """Bind the ELF file at `path` to this machine's glibc.

    The modification time is preserved: the compiler's is part of each key in the driver's kernel
    cache, which would otherwise miss after every installation.
    """
    status = path.stat()
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as image:
        Elf(image).rebind()
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def parse_version(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", text))


def get_version() -> tuple[int, ...]:
    """Return this machine's glibc version."""
    return parse_version(os.confstr("CS_GNU_LIBC_VERSION") or "")


def is_newer_than_glibc(version: str) -> bool:
    """Whether a symbol version names a glibc later than this machine's."""
    return version.startswith("GLIBC_2") and parse_version(version) > get_version()


class Elf:
    """A 64-bit little-endian program or library, edited in place."""

    DYNSYM, VERNEED, VERSYM = 11, 0x6FFFFFFE, 0x6FFFFFFF
    UNVERSIONED = 1

    def __init__(self, image: mmap.mmap) -> None:
        self.image = image
        table, size, count = self.read("40xQ10xHH", 0)
        headers = [self.read("4xI16xQQI", table + index * size) for index in range(count)]
        self.sections = {kind: (start, length, link) for kind, start, length, link in headers}
        self.strings = headers[self.sections[self.DYNSYM][2]][1]

    def read(self, layout: str, at: int) -> tuple[int, ...]:
        return struct.unpack_from("<" + layout, self.image, at)

    def write(self, layout: str, at: int, value: int) -> None:
        struct.pack_into("<" + layout, self.image, at, value)

    def string(self, offset: int) -> str:
        start = self.strings + offset
        return self.image[start : self.image.find(b"\0", start)].decode()

    def chain(self, at: int) -> Iterator[int]:
        """The 16-byte records of a list in which each ends with the distance to the next."""
        yield at
        while step := self.read("12xI", at)[0]:
            at += step
            yield at

    def drop_new_versions(self) -> set[int]:
        """Turn each need of a too new glibc into a repeat of an old one; give their indices."""
        dropped = set()
        for library in self.chain(self.sections[self.VERNEED][0]):
            needs = self.chain(library + self.read("8xI", library)[0])
            names = {need: self.string(self.read("8xI", need)[0]) for need in needs}
            old = [need for need, name in names.items() if not is_newer_than_glibc(name)]
            for need in names.keys() - old:
                dropped.add(self.read("6xH", need)[0])
                if old:
                    for field in (0, 8):  # the name's hash, and the name
                        self.write("I", need + field, *self.read("I", old[0] + field))
                else:
                    self.write("H", need + 4, 2)  # a weak need
        return dropped

    def rebind(self) -> None:
        """Bind to this machine's glibc what the file asks of a later one.

        `__isoc23_strtol` and its kin become the plain functions, which lack only "0b" prefixes.
        """
        if self.VERNEED not in self.sections:
            return
        dropped = self.drop_new_versions()
        symbols = self.sections[self.DYNSYM][0]
        versions, length, _ = self.sections[self.VERSYM]
        for index, version in enumerate(self.read(f"{length // 2}H", versions)):
            if version in dropped:
                self.write("H", versions + 2 * index, self.UNVERSIONED)
                (name,) = self.read("I", symbols + 24 * index)
                if self.string(name).startswith("__isoc23_"):
                    self.write("I", symbols + 24 * index, name + len("__isoc23_"))
