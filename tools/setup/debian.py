"""Unpacks Debian packages without root: apt runs with the machine's settings and private state."""

import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import run_command

KEYRING_PACKAGE = "debian-archive-keyring"
KEYRING = Path(f"/usr/share/keyrings/{KEYRING_PACKAGE}.gpg")
LIBRARIES = "usr/lib/x86_64-linux-gnu"


def require_apt(package: str) -> None:
    """Exit unless this machine can download and run `package`."""
    if platform.machine() != "x86_64" or not shutil.which("apt-get"):
        sys.exit(f"error: this needs x86-64 and apt; elsewhere, install {package} yourself")


def find_mirror() -> str | None:
    """Return the Debian mirror in apt's sources. Ubuntu has none."""
    query = ["apt-get", "indextargets", "--format"]
    mirrors = run_command(*query, "$(REPO_URI)", "Label: Debian").split()
    system = platform.freedesktop_os_release()
    if not mirrors and system["ID"] == "debian":  # apt knows labels only after its first update
        suite = f"Release: {system.get('VERSION_CODENAME')}"
        uris = run_command(*query, "$(REPO_URI)", "--no-release-info", suite, "Component: main")
        mirrors = [uri for uri in uris.split() if uri.endswith("/debian/")]
    return mirrors[0] if mirrors else None


class Apt:
    """apt with its state in the directory `work`. It verifies every index and package."""

    def __init__(self, work: Path, sources: str | None = None, dpkg_status: str = "") -> None:
        """Fetch the indexes of `sources` (deb822), or else those of the machine's own sources."""
        self.archives = work / "archives"
        for directory in ("lists/partial", "archives/partial", "empty"):
            (work / directory).mkdir(parents=True)
        (work / "status").write_text(dpkg_status)
        settings = f"""
            #clear APT::Update;
            #clear APT::Default-Release;
            #clear DPkg;
            Dir::State "{work}";
            Dir::State::status "{work}/status";
            Dir::Cache "{work}";
            Dir::Etc::preferences "{work}/empty/preferences";
            Dir::Etc::preferencesparts "{work}/empty";
            Acquire::Languages "none";
            Acquire::Retries "3";
            Acquire::AllowInsecureRepositories "false";
            APT::Get::AllowUnauthenticated "false";
            APT::Get::Assume-Yes "true";
        """
        if sources:
            (work / "archive.sources").write_text(sources)
            settings += f"""
                Dir::Etc::sourcelist "{work}/archive.sources";
                Dir::Etc::sourceparts "{work}/empty";
                APT::Update::Error-Mode "any";
            """
        self.config = work / "apt.conf"
        self.config.write_text(settings)
        run_command("apt-get", "-c", self.config, "update")

    def get_version(self, package: str) -> str:
        """Return the version of `package` that apt would download."""
        record = run_command("apt-cache", "-c", self.config, "show", "--no-all-versions", package)
        return "".join(re.findall(r"^Version: (.*)", record, re.MULTILINE)[:1])

    def download(self, packages: list[str]) -> list[Path]:
        """Download `packages` alone."""
        run_command("apt-get", "-c", self.config, "download", *packages, cwd=self.archives)
        return sorted(self.archives.glob("*.deb"))

    def download_with_dependencies(self, packages: list[str]) -> list[Path]:
        """Download `packages`, and those of their dependencies that `dpkg_status` does not list."""
        options = ["--download-only", "--no-install-recommends"]
        run_command("apt-get", "-c", self.config, "install", *options, *packages)
        return sorted(self.archives.glob("*.deb"))


@dataclass(frozen=True)
class Archive:
    """One suite of a signed mirror."""

    suite: str
    mirror: str
    keyring: Path
    # A snapshot's index is past its Valid-Until date. Its signature is verified all the same.
    accepts_expired_index: bool = False

    def open(self, work: Path, dpkg_status: str = "") -> Apt:
        # Signed-By cannot name a path with a space, and apt may read it as another user.
        suffix = ".asc" if self.keyring.suffix == ".asc" else ".gpg"
        with tempfile.NamedTemporaryFile(suffix=suffix) as keyring:
            shutil.copyfile(self.keyring, keyring.name)
            Path(keyring.name).chmod(0o644)
            sources = (
                f"Types: deb\nURIs: {self.mirror}\nSuites: {self.suite}\nComponents: main\n"
                f"Architectures: amd64\nSigned-By: {keyring.name}\n"
            )
            if self.accepts_expired_index:
                sources += "Check-Valid-Until: no\n"
            return Apt(work, sources, dpkg_status)


def get_keyring(work: Path) -> Path:
    """Return Debian's archive keys: the machine's, or else those that its distribution packages.

    On Ubuntu, that makes Ubuntu's signature the root of trust for Debian's.
    """
    if KEYRING.is_file():
        return KEYRING
    print(f"Downloading {KEYRING_PACKAGE} from apt's sources", file=sys.stderr)
    try:
        unpack(Apt(work).download([KEYRING_PACKAGE]), work / "root")
    except SystemExit as failure:
        sys.exit(
            f"{failure}error: cannot download {KEYRING_PACKAGE}: "
            "on Ubuntu, enable the universe component, or give --keyring FILE"
        )
    return work / "root" / KEYRING.relative_to("/")


def unpack(packages: list[Path], root: Path, only: Sequence[str] = ()) -> str:
    """Extract packages, or `only` the paths that match some patterns, and list their versions."""
    root.mkdir(exist_ok=True)
    extract = 'package=$1; shift; dpkg-deb --fsys-tarfile "$package" | tar -x --wildcards "$@"'
    for package in packages:
        run_command("bash", "-o", "pipefail", "-c", extract, "-", package, *only, cwd=root)
    return "".join(run_command("dpkg-deb", "--show", package) for package in packages)
