"""Pickling results that hold a user's lambda, or a class that was defined inside a function."""

import io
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


class _Trial(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A nested result tries its own attributes when its turn comes; only its class counts."""
        return (type(value), ()) if isinstance(value, Portable) else NotImplemented


def _has_names(value: Any) -> bool:
    try:
        # The callback spares the trial from copying arrays.
        _Trial(io.BytesIO(), protocol=5, buffer_callback=lambda _: None).dump(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True
