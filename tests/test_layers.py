import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "symdiff_jax"
LAYERS = [
    {"support"},
    {"formulas", "pretrained", "settings", "config"},
    {"statistics"},
    {"fitting"},
    {"synthetic"},
    {"problems", "networks"},
    {"results", "generative"},
    {"search", "training", "evaluation", "tables"},
    {"odes"},
    {"benchmarking", "plotting"},
    {"dynamics", "dynamics_estimator"},
    {"__init__", "regressor", "fit", "predict", "train", "evaluate", "generate", "benchmark"},
]
LEVELS = {name: level for level, layer in enumerate(LAYERS) for name in layer}
WITH_JAX = {"networks", "generative", "training", "evaluation", "benchmarking", "plotting"}
JAX = {"jax", "flax", "optax", "orbax"}


def imports(path):
    """Each module that a file imports, at any depth, and whether it does so lazily."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (((start + alias.name).split("."), node.is_lazy) for alias in node.names)


@pytest.mark.parametrize(
    "path", sorted(PACKAGE.rglob("*.py")), ids=lambda path: str(path.relative_to(PACKAGE))
)
def test_imports_point_down_and_keep_jax_off_the_way_to_a_fit(path):
    own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    may_use_jax = own in {*WITH_JAX, "train", "evaluate"} or path.stem == "to_jax"
    for (top, *rest), is_lazy in imports(path):
        other = rest[0] if top == PACKAGE.name else None
        if other not in (None, own) and own != "__init__":
            assert LEVELS[other] < LEVELS[own], rest
        if top in JAX or other in WITH_JAX or "to_jax" in rest:
            assert may_use_jax or is_lazy, rest
