"""scikit-learn's OpenMP threads would make sums and ties depend on their number."""

from contextlib import AbstractContextManager

import sklearn  # noqa: F401  (loads the OpenMP library, which the controller must find)
from threadpoolctl import ThreadpoolController

_OPENMP = ThreadpoolController().select(user_api="openmp")


def one_openmp_thread() -> AbstractContextManager:
    """Enter it in the thread that does the work: unlike BLAS, OpenMP keeps a limit for each thread."""
    return _OPENMP.limit(limits=1)
