"""The how-to pages run as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("page", "result"), [("tables.md", "new-clustered.csv"), ("single-cells.md", "clustered.h5ad")]
)
def test_examples_run(page, result, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    runners = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", (DOCS / page).read_text(), re.S):
        command = [*runners[language], code]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert (tmp_path / result).exists()
