import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from xaiwsol.files import write_text


def test_a_link_is_written_through_and_a_private_file_stays_private(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write_text(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600


def test_a_fifo_and_a_descriptor_are_written_through(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(fifo.read_text)
        write_text(fifo, "piped")
        assert read.result(10) == "piped" and fifo.is_fifo()
    (log := tmp_path / "log").write_text("first, ")
    with log.open("a") as file:
        write_text(Path(f"/dev/fd/{file.fileno()}"), "second")
    assert log.read_text() == "first, second"


def test_a_file_system_that_cannot_sync_is_written_to_but_a_failed_sync_is_an_error(
    tmp_path, monkeypatch
):
    def fsync(_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    code = errno.EINVAL
    write_text(tmp_path / "file", "kept")
    code = errno.EIO
    with pytest.raises(OSError, match="Input/output"):
        write_text(tmp_path / "file", "lost")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
