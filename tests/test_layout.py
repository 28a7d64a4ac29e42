import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["benchmarks", "knn_study", "knn_helpers", "knn_search"]


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_imports_run_down_and_never_up(layer):
    files = [*ROOT.glob(f"{layer}.py"), *ROOT.glob(f"{layer}/**/*.py")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {
        alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
    }
    assert "numpy" in imported
    assert not {name.split(".")[0] for name in imported} & set(LAYERS[: LAYERS.index(layer)])
