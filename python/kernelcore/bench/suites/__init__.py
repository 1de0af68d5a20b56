"""Each file here is a suite: its ``run(bench)`` yields rows, and ``--suite`` finds it by name."""
