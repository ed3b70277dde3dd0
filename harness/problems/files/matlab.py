"""MATLAB files up to v7, through SciPy."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatlabFunction, MatlabOpaque, matfile_version
from scipy.sparse import issparse

from harness.problems.files.variable import Variable, kind_of, matlab_variable


def mat_variables(path: Path) -> list[Variable]:
    """Return the file's variables, with each field of a struct as one."""
    with path.open("rb") as stream:
        if stream.read(2) == b"# ":
            raise ValueError("it is in Octave's text format; save it again with `save -v7`")
        if matfile_version(stream)[0] == 2:
            from harness.problems.files.matlab_hdf5 import hdf5_variables

            return hdf5_variables(path)
    try:
        headers = whosmat(path)
    except TypeError:
        # SciPy cannot list a file that holds a string, a table or another object, but can load it.
        loaded = _load(path, None)
        return [v for name in loaded if name[:2] != "__" for v in _loaded(name, loaded[name])]
    variables: list[Variable] = []
    for name, shape, matlab_class in headers:
        if matlab_class == "struct":
            variables += _loaded(name, _read(path, name))
        elif not name.startswith("__"):
            variables.append(matlab_variable(name, shape, matlab_class, partial(_read, path, name)))
    return variables


def _load(path: Path, names: list[str] | None) -> dict[str, Any]:
    with warnings.catch_warnings():
        # SciPy calls every object "None", and warns of the second.
        warnings.filterwarnings("ignore", "Duplicate variable name")
        return loadmat(path, variable_names=names, spmatrix=False)


def _read(path: Path, name: str) -> Any:
    return _load(path, [name])[name]


def _loaded(name: str, value: Any) -> Iterator[Variable]:
    if isinstance(value, MatlabOpaque | MatlabFunction) or not hasattr(value, "dtype"):
        if name == "None":
            name = value["s0"].item().decode()
        yield matlab_variable(name, (), "object", lambda: value)
    elif value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _loaded(f"{name}.{field}", value[field].item())
    else:
        is_numeric = issparse(value) or kind_of(value.dtype) == "numbers"
        matlab_class = {"U": "char", "O": "cell"}.get(value.dtype.kind, "struct array")
        shape = np.shape(value)
        yield matlab_variable(name, shape, "double" if is_numeric else matlab_class, lambda: value)
