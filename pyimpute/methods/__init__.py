"""The imputation methods. Each is a module, named as `method=` names it, that holds:

- `Options`: a frozen dataclass of its own options, with their defaults;
- `sample(job, options) -> Draws`;
- `CUTS_FIRST`: whether `cutpoints=` apply before imputing rather than after.
"""

from typing import Literal

Method = Literal["chained", "norm", "cat", "emb", "method_a"]
