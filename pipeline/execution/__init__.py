"""Where and how work runs: resources, task graphs, caches and compiled kernels."""
