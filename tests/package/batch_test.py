"""`python -m tercet.batch`, on Ray."""

import json
import os
import shutil
from pathlib import Path

from packages import PYTHON
from programs import execute
from small_models import DEMO, DEMO_MODEL

LABELS = (DEMO / "labels.txt").read_text().lower().replace(" ", "-").split()


def test_every_picture_gets_one_row_though_a_node_dies(site, tmp_path):
    folder = tmp_path / "pictures"
    folder.mkdir()
    sources = sorted((DEMO / "pictures").iterdir())
    expected = {f"{number}.png": sources[number % len(sources)] for number in range(200)}
    for name, source in expected.items():
        shutil.copy(source, folder / name)
    for name in sorted(expected)[70::20]:
        (folder / name).rename(folder / f"{name}.later")
        os.mkfifo(folder / name)
    (folder / "cut.PNG").write_bytes(sources[0].read_bytes()[:80])

    script = Path(__file__).with_name("ray_cluster.py")
    environment = {"PYTHONPATH": site, "PATH": os.defpath, "HOME": tmp_path}
    output = execute(PYTHON, script, DEMO_MODEL, folder, tmp_path / "out", env=environment).stdout
    dump = "import json, sys, pyarrow.parquet as files; print(json.dumps(files.read_table(sys.argv[1]).to_pylist()))"
    rows = json.loads(execute(PYTHON, "-c", dump, tmp_path / "out").stdout)
    assert sorted(row["path"] for row in rows) == sorted([*expected, "cut.PNG"]) and "1 have an error" in output
    assert "killed a node" in output
    for row in rows:
        if row["path"] == "cut.PNG":
            assert row["error"] and row["best"] is None and row["output.probabilities"] is None
        else:
            assert row["error"] is None and LABELS[row["best"]].startswith(expected[row["path"]].stem)


def test_a_bad_job_is_refused_before_ray_starts(site, tmp_path):
    def refusal(*arguments):
        result = execute(PYTHON, "-m", "tercet.batch", *arguments, env={"PYTHONPATH": site}, check=False)
        assert result.returncode != 0 and "Traceback" not in result.stderr
        return result.stderr

    assert "new name" in refusal(DEMO_MODEL, DEMO / "pictures", "-o", tmp_path)
    assert "no folder with pictures" in refusal(DEMO_MODEL, tmp_path, "-o", tmp_path / "out")
    assert "unknown device" in refusal(DEMO_MODEL, DEMO / "pictures", "-o", tmp_path / "out", "-d", "TPU")
