"""Install Intel's GPU compiler and drivers in a cache directory, without root, and print its path.

The packages come from Debian 14 through this machine's apt, which verifies their signatures.
xesim finds the directory by itself: $XESIM_TOOLCHAIN if set, or else xesim/intel under
$XDG_CACHE_HOME or ~/.cache.
"""

import argparse
import os
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from . import CACHE, VERSIONS, debian, ensure_installed, glibc, run_command

SUITE = "forky"
PACKAGES = [
    "intel-ocloc",
    "libigc2-tools",
    "intel-opencl-icd",
    "libze-intel-gpu1",
    "libze1",
    "libze-dev",
]
# The upstream versions of the driver and the compiler that xesim's tests use, and a date on which
# the suite had them.
TESTED_RELEASE = {"intel-ocloc": "26.27.39122.14", "libigc2": "2.40.14"}
TESTED_SNAPSHOT = "https://snapshot.debian.org/archive/debian/20261030T120000Z/"
MIN_GLIBC = (2, 36)
# The drivers are loaded into other programs, so they must share those programs' C library.
SYSTEM_PACKAGES = ("libc6_", "libc-", "zlib1g_")
OPENCL_DRIVER = "libigdrcl.so"
DRIVERS = [OPENCL_DRIVER, "libze_intel_gpu.so.1", "libze_loader.so.1"]

LAUNCHER = """#!/bin/sh
root=$(dirname "$(readlink -f "$0")")/..
LD_LIBRARY_PATH="$root/lib" exec "$root/libexec/{name}" "$@"
"""


def get_release(versions: Mapping[str, str]) -> dict[str, str]:
    """Return the upstream versions of the packages in `TESTED_RELEASE`, given Debian's."""
    return {name: versions.get(name, "missing").rsplit("-", 1)[0] for name in TESTED_RELEASE}


def parse_release(versions_text: str) -> dict[str, str]:
    return get_release(dict(line.partition("\t")[::2] for line in versions_text.splitlines()))


def format_release(release: Mapping[str, str]) -> str:
    return " and ".join(f"{name} {version}" for name, version in release.items())


def open_archive(args: argparse.Namespace, scratch: Path) -> debian.Apt:
    """Open the mirror, or the snapshot if there is no mirror or it lacks the pinned release."""
    keyring = args.keyring or debian.get_keyring(scratch / "keyring")
    mirror = args.mirror or debian.find_mirror()
    mirrors = [mirror] if mirror else []
    if not mirror or (args.pin and not args.mirror):
        mirrors.append(TESTED_SNAPSHOT)
    for index, url in enumerate(mirrors):
        is_snapshot = url == TESTED_SNAPSHOT
        if is_snapshot:
            print(f"Using Debian's snapshot of the tested release, {url}", file=sys.stderr)
        archive = debian.Archive(SUITE, url, keyring, is_snapshot or args.pin)
        apt = archive.open(scratch / f"apt{index}")
        release = get_release({name: apt.get_version(name) for name in TESTED_RELEASE})
        if not args.pin or release == TESTED_RELEASE:
            return apt
        print(f"The mirror has {format_release(release)}", file=sys.stderr)
    sys.exit(f"error: --pin requires {format_release(TESTED_RELEASE)}")


def arrange_files(unpacked: Path, directory: Path) -> None:
    """Move the packages' files to bin, lib, include and vendors (for OCL_ICD_VENDORS)."""
    for name in ("bin", "lib", "libexec", "vendors"):
        (directory / name).mkdir()
    (unpacked / "usr/include").rename(directory / "include")
    for library in list((unpacked / debian.LIBRARIES).rglob("*.so*")):
        library.rename(directory / "lib" / library.name)
    (directory / "lib/libOpenCL.so").symlink_to("libOpenCL.so.1")
    (directory / "vendors/intel.icd").write_text(f"{OPENCL_DRIVER}\n")
    for name in ("ocloc", "iga64"):
        next((unpacked / "usr/bin").glob(f"{name}*")).rename(directory / "libexec" / name)
        (directory / "bin" / name).write_text(LAUNCHER.format(name=name))
        (directory / "bin" / name).chmod(0o755)


def verify_installation(directory: Path, scratch: Path) -> None:
    """Compile a kernel, start the assembler, and resolve every symbol of the drivers."""
    (scratch / "probe.cl").write_text("kernel void probe(global int *p) { *p = 1; }\n")
    run_command(directory / "bin/ocloc", "-file", "probe.cl", "-device", "bmg", cwd=scratch)
    run_command(directory / "bin/iga64", "--help")
    libraries = str(directory / "lib")
    for driver in DRIVERS:
        run_command("true", LD_PRELOAD=driver, LD_LIBRARY_PATH=libraries, LD_BIND_NOW="1")


def install_toolchain(args: argparse.Namespace, directory: Path, scratch: Path) -> str:
    debian.require_apt("Intel's compute runtime")
    if (version := glibc.get_version()) < MIN_GLIBC:
        actual, required = (".".join(map(str, numbers)) for numbers in (version, MIN_GLIBC))
        sys.exit(
            f"error: glibc is {actual}; this needs {required}, as in Debian 12 or Ubuntu 24.04"
        )
    packages = open_archive(args, scratch).download_with_dependencies(PACKAGES)
    packages = [package for package in packages if not package.name.startswith(SYSTEM_PACKAGES)]
    versions = debian.unpack(packages, scratch / "unpacked")
    arrange_files(scratch / "unpacked", directory)
    for path in directory.glob("lib*/*"):
        if not path.is_symlink():
            glibc.rebind_file(path)
    verify_installation(directory, scratch)
    return versions


def parse_arguments(program: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(program, description=__doc__)
    parser.add_argument(
        "--pin",
        action="store_true",
        help=f"require the release that xesim is tested with: {format_release(TESTED_RELEASE)}",
    )
    parser.add_argument("--update", action="store_true", help="replace a complete installation")
    parser.add_argument(
        "--mirror",
        metavar="URL",
        help="a Debian mirror (default: apt's own, or else Debian's snapshot of that release)",
    )
    parser.add_argument(
        "--keyring",
        metavar="FILE",
        type=Path,
        help=f"Debian's archive keys (default: those of the package {debian.KEYRING_PACKAGE})",
    )
    args = parser.parse_args()
    if args.keyring and not args.keyring.is_file():
        parser.error(f"--keyring: {args.keyring} is not a file")
    if args.mirror and len(args.mirror.split()) != 1:
        parser.error(f"--mirror: {args.mirror!r} is not one URL")
    return args


def main(program: str | None = None) -> None:
    args = parse_arguments(program)
    directory = Path(os.environ.get("XESIM_TOOLCHAIN") or CACHE / "intel").resolve()

    def is_current(versions: str) -> bool:
        return not args.update and (not args.pin or parse_release(versions) == TESTED_RELEASE)

    ensure_installed(directory, partial(install_toolchain, args), is_current)
    if (release := parse_release((directory / VERSIONS).read_text())) != TESTED_RELEASE:
        print(
            f"warning: the toolchain has {format_release(release)}, but xesim is tested with "
            f"{format_release(TESTED_RELEASE)}; --pin installs those",
            file=sys.stderr,
        )
    print(directory)
