"""What every result object shares."""

from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def frozen(value: T) -> T:
    """`value`, or a read-only view of it if it is an array."""
    if not isinstance(value, np.ndarray):
        return value
    # An array that arrived in a network message may start at any byte.
    view: Any = value.view() if value.flags.aligned else value.copy()
    view.flags.writeable = False
    return view  # type: ignore[no-any-return]


class Result:
    """Base of frozen dataclasses whose arrays are read-only, also after unpickling."""

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        own = vars(self)
        for name, value in state.items():
            own[name] = frozen(value) if isinstance(value, np.ndarray) else value
