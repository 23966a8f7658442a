import ast

import pytest

LAYERS = [
    {"expressions"},
    {"fitting", "data", "tables"},
    {"networks"},
    {"generative"},
    {"search", "training", "evaluation"},
    {"benchmarking", "plotting"},
]


@pytest.mark.parametrize(
    ("level", "package"), [(k, p) for k, layer in enumerate(LAYERS) for p in sorted(layer)]
)
def test_imports_point_down(root, level, package):
    forbidden = {f"symdiff_jax.{name}" for layer in LAYERS[level:] for name in layer - {package}}
    for path in (root / "symdiff_jax" / package).glob("*.py"):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ImportFrom):
                assert ".".join(node.module.split(".")[:2]) not in forbidden, path
                assert level > 1 or not node.module.startswith("jax"), path
