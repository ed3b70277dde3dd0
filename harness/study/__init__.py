"""From a TOML file to a checked study: `file` reads it and `build` expands it."""
