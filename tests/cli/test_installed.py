import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.samples import MODEL, write_study

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not shutil.which("bash"), reason="there is no bash")
def test_bash_completes_commands_options_and_runs(xaiwsol, photos):
    xaiwsol("attribute", photos, "--method", "center,noise", "--name", "b", "-w", "there")

    def complete(line):
        script = (
            'eval "$(_XAIWSOL_COMPLETE=bash_source xaiwsol)"\n'
            f"COMP_WORDS=({line}); COMP_CWORD={line.count(' ')}\n"
            '_xaiwsol_completion xaiwsol; echo "${COMPREPLY[@]}"'
        )
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.check_output(
            ["bash", "-c", script], env={"PATH": path}, text=True
        ).split()

    assert complete("xaiwsol bovw-t") == ["bovw-train"]
    assert complete("xaiwsol attribute --sh") == ["--shard"]
    assert complete("xaiwsol -w there score b") == ["b/center", "b/noise"]
    assert complete("xaiwsol report -w there --baseline b/n") == ["b/noise"]


def test_the_wheel_runs_outside_the_checkout_with_no_cache_folder(xaiwsol):
    from hatchling.builders.wheel import WheelBuilder

    (wheel,) = WheelBuilder(str(ROOT)).build(directory="dist", versions=["standard"])
    shutil.unpack_archive(wheel, "site", "zip")
    for folder in list(Path("site/xaiwsol").glob("**/")):
        (folder / "__pycache__").touch()  # a file, so that not even root can write there
    write_study()
    xaiwsol(*f"attribute photos --annotations metadata {MODEL} --method gbp --layer 3".split())
    page = subprocess.check_output(
        [sys.executable, "-m", "xaiwsol", "report", "--format", "html"],
        env={"PYTHONPATH": str(Path("site").resolve()), "HOME": os.devnull},
        text=True,
    )
    assert "network/gbp/3" in page and "data:image" in page
