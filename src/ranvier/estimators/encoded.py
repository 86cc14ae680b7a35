"""Encoded rows in the form that any scikit-learn estimator takes."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ranvier.data.encoder import Encoder, Raw


def encoded_matrix(encoder: Encoder, raw: Raw, n_jobs: int | None = None) -> Any:
    """A network's inputs for `raw`, as a float32 array, or a sparse matrix where most are zero."""
    inputs = encoder.encode(raw, np.dtype(np.float32), n_jobs)
    if not inputs.sparse:
        return inputs.values.reshape(inputs.shape)
    # scikit-learn's trees take only 32-bit indices, which a matrix keeps if both arrays have them.
    starts = inputs.starts.astype(np.int32) if inputs.values.size < 2**31 else inputs.starts
    return csr_array((inputs.values, inputs.indices, starts), shape=inputs.shape)
