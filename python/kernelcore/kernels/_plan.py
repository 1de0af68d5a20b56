"""Plans: how a kernel describes its matrix on two sets of points to the core.

A plan is one of these tuples. All of its arrays have one float dtype.

``(profile, X, Y, weights, parameters, settings)``
    A profile of ``cpp/kernels/profiles.h``. Differences are multiplied by `weights`, a float or
    one for each feature.
``("sum", plan, plan)``, ``("product", plan, plan)``, ``("constant", value)``
    Entry by entry.
``("stored", K)``
    A matrix in memory.
``("callback", block, diagonal)``
    Python functions: ``block(row_indices, column_slice)`` and ``diagonal(column_slice)``.
"""

from typing import Any, TypeAlias

Plan: TypeAlias = tuple[Any, ...]
