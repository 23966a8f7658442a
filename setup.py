from pathlib import Path

from setuptools import find_packages, setup

KERNEL = ["ipykernel>=7.4.0", "nbclient>=0.11.0"]
DASK = ["dask[distributed]>=2027.1.0"]
TEST = ["hypothesis>=6.179.0", "odfpy>=1.4.1", "pytest>=9.2.0", "pytest-xdist>=3.9.0"]
TEST += ["odrpack>=0.8.0", "statsmodels>=0.15.0"]  # Independent truth.
setup(
    name="symdiff_jax",
    version="0.2.0",
    description="Symbolic regression by discrete diffusion: points in, formula out.",
    long_description=Path("README.md").read_text(),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.15",
    packages=find_packages(include=["symdiff_jax*"]),
    package_data={"": ["*.csv", "*.json", "*.npz", "*.xz"]},
    entry_points={"console_scripts": ["symdiff = symdiff_jax.__main__:main"]},
    install_requires=[
        "absl-py>=2.5.1",
        "beautifulsoup4>=4.15.0",
        "etils[epath]>=1.15.0",
        "filelock>=4.7.0",
        "flax>=0.12.12",
        "jax>=0.12.2",
        "joblib>=1.6.0",
        "matplotlib>=3.11.2",
        "numba>=0.68.1",
        "numpy>=2.5.5",
        "openpyxl>=3.1.5",
        "optax>=0.2.9",
        "orbax-checkpoint>=0.12.13",
        "pandas>=3.1.2",
        "pint>=0.26.2",
        "platformdirs>=4.16.0",
        "pyarrow>=27.0.0",
        "python-calamine>=0.12.0",
        "pyyaml>=6.0.5",
        "scikit-learn>=1.10.0",
        "scipy>=1.18.1",
        "sympy>=1.14.0",
        "tensorboardX>=2.6.5",
        "threadpoolctl>=3.8.0",
        "tqdm>=4.70.2",
    ],
    extras_require={
        "cuda12": ["jax[cuda12]>=0.12.2"],
        "cuda13": ["jax[cuda13]>=0.12.2"],
        "notebooks": [*KERNEL, "notebook>=7.7.0"],
        "dask": DASK,
        "benchmark": ["pysindy>=2.1.0"],
        "test": TEST,
        "dev": [*KERNEL, *DASK, *TEST, "playwright>=1.66.1", "mypy>=2.5.0", "ruff>=0.17.8"],
    },
)
