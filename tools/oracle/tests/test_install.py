"""The installer, with the real apt on local archives of stub packages. Nothing uses the network."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2]))
from setup import debian, intel

TESTED = {name: f"{version}-1" for name, version in intel.TESTED_RELEASE.items()}
NEWER = TESTED | {"intel-ocloc": "99.1.2-1"}
PACKAGE_TIME = 1_700_000_000
COMPILER = "lib/libigc.so.2"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


class Signer:
    def __init__(self, home):
        home.mkdir(mode=0o700)
        self.gpg = ["gpg", "--homedir", home, "--batch", "--quiet", "--passphrase", ""]
        run(*self.gpg, "--quick-generate-key", home.name, "ed25519", "sign")
        self.keyring = home / "keyring.gpg"
        self.keyring.write_bytes(run(*self.gpg, "--export"))

    def publish(self, root, suite, packages, fields=""):
        """Write an archive of `packages`, which maps a name to a version and files."""
        root.mkdir()
        index = ""
        for name, (version, files) in packages.items():
            control = f"Package: {name}\nVersion: {version}\nArchitecture: amd64\n"
            control += "Maintainer: test\nDescription: stub\n"
            control += "Depends: libigc2\n" if name == "intel-ocloc" else ""
            for path, contents in (files | {"DEBIAN/control": control.encode()}).items():
                (root / name / path).parent.mkdir(parents=True, exist_ok=True)
                (root / name / path).write_bytes(contents)
                (root / name / path).chmod(0o755)
                os.utime(root / name / path, (PACKAGE_TIME, PACKAGE_TIME))
            run("dpkg-deb", "--root-owner-group", "-Znone", "--build", root / name)
            deb = (root / f"{name}.deb").read_bytes()
            index += f"{control}Filename: {name}.deb\nSize: {len(deb)}\n"
            index += f"SHA256: {hashlib.sha256(deb).hexdigest()}\n\n"
        directory = root / "dists" / suite
        (directory / "main/binary-amd64").mkdir(parents=True)
        (directory / "main/binary-amd64/Packages").write_text(index)
        release = f"Codename: {suite}\nDate: Wed, 01 Jan 2020 00:00:00 UTC\n{fields}SHA256:\n"
        digest = hashlib.sha256(index.encode()).hexdigest()
        release += f" {digest} {len(index)} main/binary-amd64/Packages\n"
        (directory / "InRelease").write_bytes(run(*self.gpg, "--clearsign", input=release.encode()))
        return f"copy:{root}/"


@pytest.fixture(scope="module")
def signers(tmp_path_factory):
    root = tmp_path_factory.mktemp("keys")
    yield Signer(root / "debian"), Signer(root / "ubuntu")
    for home in root.iterdir():
        run("gpgconf", "--homedir", home, "--kill", "gpg-agent")


@pytest.fixture(scope="module")
def mirrors(tmp_path_factory, signers):
    root = tmp_path_factory.mktemp("mirrors")
    run("cc", "-shared", "-xc", os.devnull, "-o", root / "stub")
    library = (root / "stub").read_bytes()
    program = Path(shutil.which("true")).read_bytes()
    files = {"usr/bin/ocloc-1": program, "usr/bin/iga64": program, "usr/include/ze.h": b""}
    for name in [*intel.DRIVERS, Path(COMPILER).name]:
        files[f"{debian.LIBRARIES}/{name}"] = library

    def publish(name, versions, fields=""):
        packages = {package: (versions.get(package, "1-1"), {}) for package in intel.PACKAGES}
        packages["libigc2"] = (versions["libigc2"], files)
        return signers[0].publish(root / name, intel.SUITE, packages, fields)

    keys = {str(debian.KEYRING.relative_to("/")): signers[0].keyring.read_bytes()}
    return {
        "tested": publish("tested", TESTED),
        "newer": publish("newer", NEWER),
        "expired": publish("expired", TESTED, "Valid-Until: Wed, 08 Jan 2020 00:00:00 UTC\n"),
        "ubuntu": signers[1].publish(
            root / "ubuntu", "noble", {debian.KEYRING_PACKAGE: ("1", keys)}, "Label: Ubuntu\n"
        ),
    }


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch, mirrors, signers):
    """The installation directory, on a machine whose apt knows only Ubuntu's archive."""
    etc = tmp_path / "etc"
    for name in ("apt.conf.d", "sources.list.d"):
        (etc / name).mkdir(parents=True)
    source = f"deb [signed-by={signers[1].keyring}] {mirrors['ubuntu']} noble main\n"
    (etc / "sources.list").write_text(source)
    (etc / "config").write_text(f'Dir::Etc "{etc}"; Dir::Cache "{etc}"; APT::Sandbox::User "root";')
    monkeypatch.setenv("APT_CONFIG", str(etc / "config"))
    monkeypatch.setenv("XESIM_TOOLCHAIN", str(tmp_path / "my toolchain"))
    return tmp_path / "my toolchain"


@pytest.fixture
def install(mirrors, signers, tmp_path):
    """Runs the command outside the checkout, beside a module that must not be imported."""
    (tmp_path / "argparse.py").write_text("raise ImportError")

    def run_installer(mirror, *options, keyring=signers[0].keyring):
        command = [os.environ["XESIM"], "toolchain", "install", *options]
        command += ["--mirror", mirrors[mirror], "--keyring", keyring]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run_installer


def test_another_release_is_reported_and_pin_replaces_it(install, directory):
    for _ in range(2):
        result = install("newer")
        assert (result.returncode, result.stdout) == (0, f"{directory}\n"), result.stderr
        assert "warning: the toolchain has intel-ocloc 99.1.2 and" in result.stderr
    assert "Setting up" not in result.stderr

    result = install("newer", "--pin")
    assert result.returncode == 2 and "error: --pin requires intel-ocloc" in result.stderr
    assert "99.1.2" in (directory / "versions.txt").read_text()

    result = install("tested", "--pin")
    assert result.returncode == 0 and "warning" not in result.stderr
    assert TESTED["intel-ocloc"] in (directory / "versions.txt").read_text()
    # The driver's kernel cache has this time in its keys.
    assert (directory / COMPILER).stat().st_mtime == PACKAGE_TIME


def test_an_unknown_signature_or_an_expired_index_is_refused(install, directory, signers):
    result = install("tested", "--pin", keyring=signers[1].keyring)
    assert result.returncode == 2 and "is not signed" in result.stderr
    result = install("expired")
    assert result.returncode == 2 and "is expired" in result.stderr
    assert not any(directory.iterdir())


@pytest.mark.parametrize("mirror", [None, "newer"])
def test_ubuntu_supplies_the_keys_and_the_snapshot_the_release(
    mirror, mirrors, directory, monkeypatch, capsys
):
    assert debian.find_mirror() is None
    monkeypatch.setattr(debian, "find_mirror", lambda: mirrors.get(mirror))
    monkeypatch.setattr(intel, "TESTED_SNAPSHOT", mirrors["expired"])
    is_file = Path.is_file
    monkeypatch.setattr(Path, "is_file", lambda path: path != debian.KEYRING and is_file(path))
    monkeypatch.setattr(sys, "argv", ["install", "--pin"] if mirror else ["install"])
    intel.main()
    messages = capsys.readouterr().err
    assert "Downloading debian-archive-keyring" in messages and mirrors["expired"] in messages
    assert TESTED["intel-ocloc"] in (directory / "versions.txt").read_text()
