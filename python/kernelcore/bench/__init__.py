"""Run ``python -m kernelcore.bench``. The files here are the harness that runs the `suites`."""
