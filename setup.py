from pathlib import Path

from setuptools import find_packages, setup

NOTEBOOKS = ["ipykernel", "nbclient", "notebook"]
setup(
    name="symdiff_jax",
    version="0.1.0",
    description="Symbolic regression by discrete diffusion: points in, formula out.",
    long_description=Path("README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    packages=find_packages(include=["symdiff_jax*"]),
    package_data={"": ["*.csv", "*.npz", "*.xz"]},
    install_requires=[
        "absl-py>=2.0",
        "charset-normalizer>=3.3",
        "etils[epath]>=1.7",
        "filelock>=3.14",
        "flax>=0.12",
        "jax>=0.10",
        "joblib>=1.4",
        "matplotlib>=3.9",
        "numba>=0.61",
        "numpy>=2.0",
        "openpyxl>=3.1",
        "optax>=0.2.8",
        "orbax-checkpoint>=0.11",
        "pandas>=3.0",
        "platformdirs>=4.0",
        "pyarrow>=15",
        "pyyaml>=6.0",
        "scikit-learn>=1.6",
        "scipy>=1.15",
        "sympy>=1.13",
        "tensorboardX>=2.6",
        "threadpoolctl>=3.1",
        "tqdm>=4.66",
    ],
    extras_require={
        "cuda12": ["jax[cuda12]>=0.10"],
        "cuda13": ["jax[cuda13]>=0.10"],
        "notebooks": NOTEBOOKS,
        "operon": ["pyoperon>=0.6"],
        "test": ["hypothesis", "pytest", "pytest-xdist"],
        "dev": ["hypothesis", "mypy", "pytest", "pytest-xdist", "ruff", *NOTEBOOKS[:2]],
    },
)
