"""Gram matrices."""

from copy import deepcopy
from typing import Any

import numpy as np

from .._input.blocks import row_blocks
from .._input.devices import is_on_gpu
from .._input.forms import is_dask
from .._input.output import refuse_overlap
from .._input.samples import both
from .._runtime.types import Array
from ..engines._gpu import Chosen, call_on
from ..engines.cpu._lowering import evaluate
from ..kernels._base import Kernel
from ..kernels._names import select, select_for_gpu, select_formula


def _block(X: Array, Y: Array, i: Array, j: Array, kernel: Kernel, symmetric: bool) -> Array:
    if not symmetric or i > j:
        return kernel(X, Y)
    return kernel(X) if i == j else kernel(Y, X).T  # The same bits as the mirror block.


def _lazy(X: Any, Y: Any, kernel: Any, out: Any, params: dict[str, Any]) -> Any:
    import dask.array as da

    if out is not None:
        raise TypeError("out does not go with Dask arrays. Store the lazy result instead.")
    X, Y = both(row_blocks, X, Y)
    empty = (np.empty((0, array.shape[1]), array.dtype) for array in (X, Y))
    kernel, _, _, dtype = select(next(empty), next(empty), kernel, params)
    i, j = (da.arange(array.numblocks[0], chunks=1) for array in (X, Y))
    return da.blockwise(
        _block,
        "ij",
        *(X, "ik", Y, "jl", i, "i", j, "j"),
        kernel=deepcopy(kernel),
        symmetric=Y is X,
        concatenate=True,
        align_arrays=False,
        adjust_chunks={"i": X.chunks[0], "j": Y.chunks[0]},
        meta=np.empty((0, 0), dtype),
    )


def _on_gpu(X: Any, Y: Any, kernel: Any, out: Any, params: dict[str, Any]) -> Any:
    def choose(X: Array, Y: Array | None) -> Chosen:
        return select_for_gpu(X, Y, kernel, params)._for_gpu(X, Y)

    with call_on(X=X, Y=Y, out=out):
        from ..engines.cuda import _calls

        return _calls.evaluate(X, Y, choose, out)


def gram(
    X: Any, Y: Any = None, kernel: str | Kernel = "rbf", *, out: Array | None = None, **params: Any
) -> Array:
    """Compute the kernel matrix, or Gram matrix, whose entries are ``kernel(X[i], Y[j])``.

    Args:
        X: The samples, one in each row, as a dense or sparse matrix, a data frame or a Dask array.
            A CuPy array or a CUDA tensor of PyTorch's gives a result of its kind, on its GPU.
        Y: Other samples with the same features. The default, None, compares `X` with itself. The
            result is then exactly symmetric, and only half of it has to be computed.
        kernel: A kernel object, or one of the names ``"rbf"``, ``"laplacian"``, ``"matern"``,
            ``"linear"``, ``"polynomial"`` (or ``"poly"``), ``"sigmoid"``, ``"cosine"``, ``"chi2"``
            and ``"additive_chi2"``. The splines ``"thin_plate_spline"``, ``"cubic"``, ``"quintic"``
            and ``"multiquadric"`` are those of `RBFInterpolator`.
        out: A C-contiguous array or memmap to write the result to, which must have the result's
            shape and dtype. By default a new array is made. It cannot be used with Dask arrays.
        **params: The parameters of a named kernel. ``"matern"`` takes ``length_scale`` and ``nu``.
            A spline takes ``epsilon``, which is 1 by default. The others take ``gamma``, ``degree``
            and ``coef0`` as in scikit-learn, where ``gamma`` is 1 / n_features by default, or 1 for
            ``"chi2"``.

    Returns:
        A matrix with a row for each sample of `X` and a column for each sample of `Y`. It is
            float32 if both inputs are float32, and otherwise float64. If either input is a Dask
            array, the result is a lazy Dask array with a block for each pair of their row blocks.
    """
    if type(Y) is not np.ndarray and isinstance(Y, (str, Kernel)):
        raise TypeError(f"Y must hold samples. To choose a kernel, write kernel={Y!r}.")
    if is_on_gpu(X) or is_on_gpu(Y) or is_on_gpu(out):
        return _on_gpu(X, Y, kernel, out, params)
    if is_dask(X) or is_dask(Y):
        return _lazy(X, X if Y is None else Y, kernel, out, params)
    if out is not None:
        refuse_overlap(out, X=X, Y=Y)
    return evaluate(*select_formula(X, Y, kernel, params), out)
