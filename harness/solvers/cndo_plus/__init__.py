"""cndo-plus: networks that collaborate to find the most probable support."""

from harness.solvers.cndo_plus.solver import cndo_plus

__all__ = ["cndo_plus"]
