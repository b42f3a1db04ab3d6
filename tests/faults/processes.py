"""Commands as real processes. They fork from one that has done the slow imports."""

import contextlib
import ctypes
import json
import multiprocessing
import os
import resource
import signal
import sys
import time
from pathlib import Path
from tempfile import mkdtemp

import h5py

_CONTEXT = multiprocessing.get_context("forkserver")
_SLOW = ["runs.model_maps", "runs.exchange", "runs.views", "training.finetuning", "bovw.training"]
_CONTEXT.set_forkserver_preload([f"xaiwsol.{job}" for job in _SLOW] + ["h5py", "cv2"])


class Command:
    def __init__(self, words, limit=None, part_seconds=0.02):
        self._logs = Path(mkdtemp(dir="."))
        for stream in "12":
            (self._logs / stream).touch()
        self._process = _CONTEXT.Process(
            target=_main, args=(words.split(), Path.cwd(), self._logs, limit, part_seconds)
        )
        self._process.start()
        self.pid = self._process.pid

    def wait(self, seconds):
        """The exit code, or None while it runs."""
        self._process.join(seconds)
        return self._process.exitcode

    def finish(self, code=0, seconds=120):
        found = self.wait(seconds)
        self.kill()
        assert found == code and "Traceback" not in self.stderr, (found, self.stderr)
        return self

    def kill(self):
        self._process.kill()
        self._process.join()

    def until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert self.wait(0.005) is None and time.monotonic() < deadline, self.stderr
        return self

    stdout = property(lambda self: (self._logs / "1").read_text())
    stderr = property(lambda self: (self._logs / "2").read_text())
    json = property(lambda self: json.loads(self.stdout))


def _main(words, folder, logs, limit, part_seconds):
    from xaiwsol.cli.main import run
    from xaiwsol.runs import probing
    from xaiwsol.runs.store import writer
    from xaiwsol.training import epochs

    os.setsid()
    os.chdir(folder)
    os.environ.pop("XAIWSOL_WORKSPACE", None)
    for stream in (1, 2):
        os.dup2(os.open(logs / str(stream), os.O_WRONLY), stream)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    writer.PART_SECONDS = epochs.SAVE_SECONDS = probing.SAVE_SECONDS = part_seconds
    if limit:
        limit()
    sys.argv[1:] = words
    run()


def files_of_30_kb():
    """A write beyond that fails halfway, as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))


def obeying_permissions():
    """Root too, by giving up its capabilities."""
    version_3 = (ctypes.c_uint32 * 2)(0x20080522, 0)
    assert ctypes.CDLL(None).capset(version_3, (ctypes.c_uint32 * 6)()) == 0


def closed_stdout():
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, 1)
    sys.stdout = os.fdopen(1, "w", closefd=False)


def is_running(session):
    """Whether any process that a command has started is left."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, own = path.read_text().rpartition(")")[2].split()[:4]
            if int(own) == session and state != "Z":
                return True
    return False


def parts(workspace="workspace"):
    return set(Path(workspace).glob("heatmaps/[!.]*/part-*.h5"))


def stored(workspace="workspace"):
    """Each map by run and image, read with plain h5py. None may be there twice."""
    maps = {}
    for path in parts(workspace):
        with h5py.File(path) as part:
            for image, (stack, row) in zip(part["image"].asstr(), part["place"], strict=True):
                assert (path.parent.name, image) not in maps
                maps[path.parent.name, image] = part[f"maps/{stack}"][row]
    return maps


def assert_same_maps(found, expected):
    assert found.keys() == expected.keys() and found
    for key, heatmap in expected.items():
        assert abs(found[key] - heatmap).max() <= 1e-4 * abs(heatmap).max(), key
