import gc
import re
import runpy
from pathlib import Path

import pytest
from tf_support import is_free, stored

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("example", ["embeddings.py", "keras_model.py"])
def test_the_example_resumes(tmp_path, capsys, example):
    train = runpy.run_path(str(ROOT / "examples" / "tensorflow" / example))["train"]
    runs = []
    for _ in range(2):
        train(str(tmp_path))
        runs.append(capsys.readouterr().out.split())
        gc.collect()
        assert is_free(tmp_path)
    assert [run[0] for run in runs] == ["0", "3"]
    assert float(runs[1][-1]) < float(runs[0][-1])


def test_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "tensorflow.md").read_text()
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert list(stored("data", "again")) == [7, 8, 9]
    assert list(stored("elsewhere", "users")) == [7, 8]
