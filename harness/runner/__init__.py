"""Missing runs → Dask → store. Nothing else imports Dask.

Dask's workers only supervise. Each worker thread has a child process that solves, so a hang or a
crash is pinned on the very run that caused it, and costs nothing else.
"""

DEFAULT_TIMEOUT = 600.0  # seconds for one run
