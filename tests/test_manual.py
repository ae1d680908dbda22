"""The examples in the README, the manual and the docstrings run as written.

A page's `python` and `sh` blocks run in order, in one folder and one namespace. A line that ends
in `# prints TEXT` must print that. Indented blocks are not run: they install or need the
reader's own files.
"""

import doctest
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src"
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)

PAGES = {
    page.relative_to(ROOT).as_posix(): blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if (blocks := BLOCK.findall(page.read_text("utf-8")))
}
MODULES = [
    ".".join(file.relative_to(SOURCE).with_suffix("").parts)
    for file in sorted(SOURCE.rglob("*.py"))
    if ">>> " in file.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    plt.switch_backend("agg")
    names = {"__name__": "__main__"}
    for language, code in PAGES[page]:
        if language == "sh":
            subprocess.run(["sh", "-ec", code], check=True)
            continue
        exec(compile(code, f"an example in {page}", "exec"), names)
        printed = capsys.readouterr().out.splitlines()
        for promised in re.findall(r"# prints (.*)", code):
            assert promised in printed
    plt.close("all")


@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module):
    result = doctest.testmod(import_module(module), verbose=False)
    assert result.attempted
    assert not result.failed
