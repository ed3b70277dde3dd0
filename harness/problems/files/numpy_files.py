"""NumPy's .npy and .npz files. Nothing is unpickled."""

import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from harness.problems.files.variable import Variable, kind_of


def npy_variables(path: Path) -> list[Variable]:
    with path.open("rb") as stream:
        return [_variable(path.stem, stream, partial(np.load, path, allow_pickle=False))]


def npz_variables(path: Path) -> list[Variable]:
    variables = []
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as stream:
                    read = partial(_read_member, path, member)
                    variables.append(_variable(member.removesuffix(".npy"), stream, read))
    if {"format", "shape", "data"} <= {variable.name for variable in variables}:
        from scipy.sparse import load_npz

        shape = tuple(_read_member(path, "shape.npy").tolist())
        return [Variable(path.stem, shape, "numbers", partial(load_npz, path))]
    return variables


def _variable(name: str, stream: IO[bytes], read: Callable[[], Any]) -> Variable:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    kind = kind_of(dtype)
    if dtype.hasobject:
        return Variable(name, shape, kind, read, "pickled objects, which are never loaded")
    description = {"numbers": "", "text": "text", "other": f"of type {dtype}"}[kind]
    return Variable(name, shape, kind, read, description)


def _read_member(path: Path, member: str) -> Any:
    with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
        return npy.read_array(stream, allow_pickle=False)
