# Everything that ./run puts in .env. The R packages are pinned to renv.lock's versions.
name: pyimpute
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pip
  - hatchling
  - editables
  # The product and its extras
  - numpy
  - scipy
  - pandas
  - numba
  - formulaic
  - typer
  - rich
  - jinja2
  - matplotlib-base
  - joblib
  - lazy_loader
  - loky
  - threadpoolctl
  - rpy2
  - scikit-learn
  - dask-core
  - distributed
  - openpyxl
  - pyarrow
  - pyreadstat
  - rdata
  # Tests and checks
  - statsmodels
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
  # R
  - r-base=4.5.3
  - r-renv
  - r-norm
  - r-mass
  - r-mice
  - r-rcpparmadillo
  - r-foreign
  - r-survey
  - r-mitools
  - r-mitml
  - r-ordinal
  - r-coin
