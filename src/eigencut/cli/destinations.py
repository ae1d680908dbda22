"""Where results go, checked before any work is done."""

import os
import sys
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from eigencut.io.writing import output_format
from eigencut.tables.dataset import STANDARD_STREAM


@dataclass(frozen=True)
class Destinations:
    output: Path | None = None
    report: Path | None = None
    model: Path | None = None
    force: bool = False
    json: bool = False
    # How many levels of the tree go beside the clusters.
    levels: int | None = None
    # The column after the cluster.
    score: str = "confidence"

    @property
    def rows_to_stdout(self) -> bool:
        return str(self.output) == STANDARD_STREAM

    @property
    def files(self) -> list[Path]:
        output = None if self.rows_to_stdout else self.output
        return [path for path in (output, self.model, self.report) if path]

    def check(self, *inputs: Path) -> None:
        if self.output:
            output_format(self.output)
        if self.rows_to_stdout and self.json:
            raise ValueError("The rows and --json cannot both go to standard output.")
        for first, second in combinations(self.files, 2):
            if first.resolve() == second.resolve():
                raise ValueError(f"{first} is named for two different results.")
        for path in self.files:
            self._check_file(path, inputs)

    def _check_file(self, path: Path, inputs: tuple[Path, ...]) -> None:
        folder = path.resolve().parent
        if str(path) == STANDARD_STREAM:
            raise ValueError("Only --output can be standard output. Name a file.")
        if not folder.is_dir():
            raise ValueError(f"Cannot write {path}: its folder does not exist.")
        if not os.access(folder, os.W_OK):
            raise ValueError(f"Cannot write {path}: its folder is read-only.")
        if any(source.is_dir() and folder.is_relative_to(source.resolve()) for source in inputs):
            raise ValueError(f"{path} is inside the input folder, and would become part of it.")
        if not path.exists():
            return
        if any(_is_same_file(path, source) for source in inputs):
            raise ValueError(f"{path} is an input, and is never overwritten. Choose another name.")
        if not path.is_file():
            raise ValueError(f"Cannot write {path}: it is a folder or a device.")
        if not self.force:
            raise ValueError(f"{path} exists. Add --force to replace it.")


def _is_same_file(path: Path, source: Path) -> bool:
    try:
        is_stdin = str(source) == STANDARD_STREAM
        return os.path.samestat(path.stat(), os.stat(sys.stdin.fileno() if is_stdin else source))
    except OSError:
        return False
