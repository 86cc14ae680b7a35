import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from ranvier import InputError
from ranvier.formats.output import atomic_output, check_output

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and limits")


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "out.bin").write_bytes(b"old")
    return path


def write(path, data=b"new"):
    with atomic_output(path) as file:
        file.write(data)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def command(code, path):
    return [sys.executable, "-c", f"import sys\nfrom ranvier.formats.output import *\n{code}", path]


def test_the_file_changes_only_at_the_end(path):
    with atomic_output(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert contents(path.parent) == {"out.bin": b"new"}


def test_ctrl_c_leaves_the_old_file_and_nothing_else(path):
    with pytest.raises(KeyboardInterrupt), atomic_output(path):
        raise KeyboardInterrupt
    assert contents(path.parent) == {"out.bin": b"old"}


def test_a_kill_leaves_the_old_file(path):
    code = "with atomic_output(sys.argv[1]) as f: f.write(bytes(10**6)); print(flush=True); input()"
    with subprocess.Popen(command(code, path), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.kill()
    assert path.read_bytes() == b"old"


@posix
@pytest.mark.parametrize("size", [200, 10**6])  # The first fails only when it is flushed.
def test_running_out_of_space_leaves_the_old_file_and_nothing_else(path, size):
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
        f"with atomic_output(sys.argv[1]) as f: f.write(bytes({size}))"
    )
    result = subprocess.run(command(code, path), capture_output=True, text=True)
    assert f"InputError: Cannot write {path}: file too large." in result.stderr
    assert contents(path.parent) == {"out.bin": b"old"}


@posix
def test_permissions_are_the_usual_ones_or_the_old_ones(path):
    write(fresh := path.with_name("x" * 250))
    assert fresh.stat().st_mode == path.stat().st_mode
    path.chmod(0o600)
    write(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@posix
def test_a_link_is_followed(path):
    (link := path.with_name("link")).symlink_to(path.name)
    write(link)
    assert link.is_symlink()
    assert path.read_bytes() == b"new"


@posix
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    check_output(pipe, [pipe])
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()


@posix
def test_redirected_standard_output_is_appended_to(path):
    with path.open("ab") as file:
        code = "with atomic_output(sys.argv[1]) as f: f.write(b'new')"
        subprocess.run(command(code, "/dev/stdout"), stdout=file, check=True)
    assert contents(path.parent) == {"out.bin": b"oldnew"}


@pytest.mark.parametrize("attempt", [write, check_output])
@pytest.mark.parametrize(
    ("name", "reason"), [("", "is a folder"), ("absent/out", "folder does not exist"), ("out.bin/out", "")]
)
def test_an_unwritable_path_is_named(path, attempt, name, reason):
    with pytest.raises(InputError, match=f"Cannot write .*{Path(name).name}: .*{reason}"):
        attempt(path.parent / name)
    assert contents(path.parent) == {"out.bin": b"old"}


@pytest.mark.parametrize("attempt", [write, check_output])
def test_a_read_only_file_is_refused(path, attempt, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # File modes do not stop root.
    with pytest.raises(InputError, match="read-only"):
        attempt(path)


@posix
def test_an_input_is_refused_under_any_name(path):
    (soft := path.with_name("soft")).symlink_to(path)
    (hard := path.with_name("hard")).hardlink_to(path)
    unborn = path.with_name("unborn")
    for output, source in [(path, path), (soft, path), (path, soft), (hard, path), (unborn, unborn)]:
        with pytest.raises(InputError, match="would overwrite"):
            check_output(output, [source])


def test_checking_a_good_path_changes_nothing(path):
    check_output(path, [path.with_name("data.csv")])
    check_output(path.with_name("other"), [path])
    assert contents(path.parent) == {"out.bin": b"old"}
