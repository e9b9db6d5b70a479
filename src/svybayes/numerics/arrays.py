"""Names for the array types in signatures."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.intp]
type Bools = NDArray[np.bool_]

type Support = Literal["real", "positive", "probability"]
"""Where the values in an array may lie."""
