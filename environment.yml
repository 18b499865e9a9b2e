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
  - pandas>=3  # else the newest lifelines holds it at 2; scripts/check-old-pandas covers 2.2
  - narwhals
  - numba
  - cloudpickle
  - formulaic
  - tomlkit
  - typer
  - rich
  - jinja2
  - matplotlib-base
  - joblib
  - lark
  - lazy_loader
  - psutil
  - loky
  - threadpoolctl
  - rpy2
  - scikit-learn
  - distributed
  - openpyxl
  - pyarrow
  - pyreadstat
  - rdata
  - python-docx
  - statsmodels
  # Tests and checks
  - lifelines
  - polars
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
  # R
  - r-base=4.5.3
  - r-renv
  - r-norm=1.0_11.1
  - r-mass=7.3_66
  - r-mice=3.19.0
  - r-rcpparmadillo
  - r-foreign
  - r-haven
  - r-survey=4.5
  - r-marginaleffects=0.32.0
  - r-nnet=7.3_21
  - r-survival=3.8_12
  - r-lme4=2.0_6
  - r-mitools=2.4
  - r-mitml=0.4_5
  - r-ranger=0.18.0
  - r-ordinal=2025.12_29
  # What smcfcs needs, so that less is compiled
  - r-vgam
  - r-abind
  - r-checkmate
  - r-statmod
  - r-nleqslv
