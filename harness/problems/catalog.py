"""The built-in problem generators, named in text so that only the one in use is imported."""

GENERATORS = {
    "synthetic": "harness.problems.synthetic:synthetic",
    "published": "harness.problems.published:published",
    "file": "harness.problems.files.trial:from_file",
}
