"""Pickling results that hold a user's lambda, or a class that was defined inside a function."""

import pickle
from typing import Any, Self


class Portable:
    """An attribute that pickle cannot find by name travels with its code."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: v if _has_names(v) else _ByValue(v) for name, v in vars(self).items()}

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


class _ByValue:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return pickle.loads, (cloudpickle.dumps(self.value),)


def _has_names(value: Any) -> bool:
    try:
        # The callback spares the trial from copying arrays.
        pickle.dumps(value, protocol=5, buffer_callback=lambda _: None)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True
