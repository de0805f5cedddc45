"""Contextual calibration (notes 4.4; Zhao et al. 2021), for the toy world and for real models.

A content-free query shows what a predictor says when it has nothing to go on. Calibration is the
map W p + b that makes that answer uniform. The last axis of every array runs over the labels.
"""

import numpy as np
from numpy.typing import ArrayLike


def normalise(probabilities: ArrayLike) -> np.ndarray:
    """A row of zeros, which means "undefined", stays as it is."""
    p = np.asarray(probabilities, dtype=float)
    total = p.sum(axis=-1, keepdims=True)
    return np.divide(p, total, out=np.zeros_like(p), where=total > 0)


def content_free(probes: ArrayLike) -> np.ndarray:
    """p_cf from (..., probe, label): average the raw probabilities, then normalise once."""
    return normalise(np.mean(np.asarray(probes), axis=-2))


def divide(probabilities: ArrayLike, p_cf: ArrayLike) -> np.ndarray:
    """W = diag(p_cf)^-1 and b = 0. A label that the probe rules out stays at 0."""
    p, bias = normalise(probabilities), np.asarray(p_cf)
    return normalise(np.divide(p, bias, out=np.zeros_like(p), where=bias > 0))


def subtract(probabilities: ArrayLike, p_cf: ArrayLike) -> np.ndarray:
    """W = I and b = -p_cf. These are scores to rank by, and may be negative."""
    return normalise(probabilities) - np.asarray(p_cf)
