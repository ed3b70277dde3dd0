"""Users' own files: MATLAB, NumPy and text tables. `dataset.read_dataset` is the way in."""
