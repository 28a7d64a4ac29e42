import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    "benchmarks",
    "knn_study.cli",
    "knn_study.publish",
    "knn_study.notebook",
    "knn_study.experiment",
    "knn_study.study",
    "knn_study.model",
    "knn_study.tables",
    "knn_study.datasets",
    "knn_study.numbers",
    "knn_study.results",
    "knn_helpers",
    "knn_search",
    "knn_inputs",
]
FILES = {*ROOT.glob("knn_*.py"), *ROOT.glob("knn_*/**/*.py")} - {ROOT / "knn_study/__init__.py"}


def layer_of(module):
    return next((i for i, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}.")), None)


def imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("file", sorted(FILES), ids=lambda file: str(file.relative_to(ROOT)))
def test_imports_run_down_and_never_up(file):
    own = layer_of(".".join(file.relative_to(ROOT).with_suffix("").parts))
    assert own is not None, "give the file a place in LAYERS"
    for name in imports(file):
        if name.startswith(("knn_", "benchmarks")):
            assert layer_of(name) is not None and layer_of(name) >= own, name


def test_a_bare_import_reaches_every_public_name(python):
    names = re.findall(r"as (\w+)", (ROOT / "knn_study/__init__.pyi").read_text())
    program = f"""
        import knn_study
        print(*(getattr(knn_study, name) is not None for name in {names}))
        print(knn_study.experiment.find_ties.__name__)
    """
    assert len(names) > 10 and python(program).split() == ["True"] * len(names) + ["find_ties"]


def test_only_the_search_knows_which_of_the_helpers_functions_are_unchanged():
    knowing = [file for file in FILES if any("originals" in name for name in imports(file))]
    assert {file.parent.name for file in knowing} == {"knn_search"}


def test_public_names_have_real_types():
    program = "import knn_study\nreveal_type(knn_study.split_rows([1]).train)"
    command = [sys.executable, "-m", "mypy", "--config-file=", "-c", program]
    assert (
        "numpy.ndarray" in subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    )


def test_whatever_is_imported_is_declared():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    declared = {re.match(r"[\w-]+", line)[0] for line in declared}
    imported = {name.split(".")[0] for file in FILES for name in imports(file)}
    homes = packages_distributions()
    for name in imported - sys.stdlib_module_names - set(LAYERS) - {"knn_study"}:
        assert {home.lower().replace("_", "-") for home in homes[name]} & declared, name
