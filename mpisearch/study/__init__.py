"""For learning and measuring: benchmarks, scaling experiments, the simulator and `explain`."""
