import os

# Tests run side by side, and small matrices are slower on several threads anyway.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
