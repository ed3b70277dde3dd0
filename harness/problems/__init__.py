"""Where trials come from: synthetic families, the published experiments, users' files."""
