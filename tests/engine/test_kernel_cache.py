import ast
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from numba.core.caching import IndexDataCacheFile

from eigencut.compute import jit

PACKAGE = Path(jit.__file__).parents[1]
INNER = "\nfrom eigencut.compute.jit import kernel\n@kernel\ndef inner():\n    return {}\n"
OUTER = """
from eigencut.compute.jit import kernel
from eigencut.inner import inner
@kernel
def outer():
    return inner()
"""


def test_a_kernel_is_compiled_again_only_when_compiled_code_changes(tmp_path):
    package = tmp_path / "eigencut"
    (package / "compute").mkdir(parents=True)
    shutil.copy(jit.__file__, package / "compute")
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(OUTER)

    def result_and_hits():
        code = "from eigencut.outer import outer; print(outer(), len(outer.stats.cache_hits))"
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-Bc", code], env=environment).split()

    (package / "inner.py").write_text(INNER.format(1))
    assert result_and_hits() == [b"1", b"0"]
    (package / "inner.py").write_text(INNER.format(2))
    assert result_and_hits() == [b"2", b"0"]
    (package / "plain.py").write_text("import math\n")
    assert result_and_hits() == [b"2", b"1"]


def double(x):
    return 2 * x


@pytest.fixture
def call(tmp_path, monkeypatch):
    """The result of a kernel as a new process finds it, and whether it came from the cache."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def call(x):
        compiled = jit.kernel(double)
        return compiled(x), bool(compiled.stats.cache_hits)

    return call


DAMAGE = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed inside": lambda content: content[:100] + bytes(100) + content[200:],
}


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_compiles_and_is_replaced(call, tmp_path, ending, damage):
    assert call(2) == (4, False)
    (file,) = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert call(2) == (4, False)
    assert call(2) == (4, True)


def test_a_failed_write_compiles_and_leaves_no_wrong_entry(call, tmp_path, monkeypatch):
    def full_disk(*arguments):
        raise OSError("No space left on device")

    assert call(2) == (4, False)
    next(tmp_path.rglob("*.nbi")).unlink()
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full_disk)
    assert call(0.25) == (0.5, False)
    # The new index now points to the code for integers.
    assert call(0.25) == (0.5, False)


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


def modules_behind(source):
    """The package's modules that compiled code takes names from, even through its own module."""
    origins, definitions, pending = {}, {}, []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.ImportFrom):
            module = "eigencut" * bool(statement.level) + (statement.module or "")
            origins |= {name.asname or name.name: (module, name.name) for name in statement.names}
        elif isinstance(statement, ast.Import):
            origins |= {n.asname or n.name.split(".")[0]: (n.name, "") for n in statement.names}
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            # Annotations are not compiled, but defaults are.
            defaults = statement.args.defaults if isinstance(statement, ast.FunctionDef) else []
            definitions[statement.name] = [*statement.body, *defaults]
            if any(ast.unparse(each) == "kernel" for each in statement.decorator_list):
                pending.append(statement.name)
        else:
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    definitions.setdefault(node.id, []).append(statement)
    if any(module.startswith("numba") for module, _ in origins.values()):
        pending = list(definitions)  # any helper may write an intrinsic's code
    seen = set(pending)
    while pending:
        nodes = (node for part in definitions.get(pending.pop(), []) for node in ast.walk(part))
        new = {node.id for node in nodes if isinstance(node, ast.Name)} - seen
        seen |= new
        pending += new
    used = (origins[name] for name in seen & origins.keys())
    return {(module, name) for module, name in used if module.startswith("eigencut")}


def test_a_constant_from_elsewhere_is_noticed():
    source = "from eigencut.a import N, T\nM = N + 1\n@kernel\ndef f(x: T):\n    return M"
    assert modules_behind(source) == {("eigencut.a", "N")}


def test_kernels_take_nothing_from_outside_the_cache_key():
    keyed = {module_name(path): source for path, source in jit._compiled_sources().items()}
    assert {"eigencut.compute.lanes", "eigencut.compute.jit"} < keyed.keys()
    for user, source in keyed.items():
        for module, name in modules_behind(source):
            assert module in keyed, f"A kernel of {user} takes {name} from {module}"
            # Nor may that module have taken the name from a third.
            through = modules_behind(keyed[module] + f"\n@kernel\ndef _(): {name}".encode())
            assert {module for module, _ in through} <= keyed.keys(), f"{module}.{name}"


def test_every_kernel_is_in_the_cache_key():
    keyed = jit._compiled_sources()
    for path in PACKAGE.rglob("*.py"):
        if b"compute.jit" in path.read_bytes():
            values = vars(import_module(module_name(path))).values()
            files = {Path(v.py_func.__code__.co_filename) for v in values if hasattr(v, "py_func")}
            assert files <= keyed.keys()
