"""One algorithm a file; `catalog` lists them and `api.solve` runs one."""
