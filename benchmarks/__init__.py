"""Speed and quality beside the peers. Run a module with `python -m benchmarks.NAME`."""
