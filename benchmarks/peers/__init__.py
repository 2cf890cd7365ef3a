"""Each module runs the workloads on one system, tuned as well as we know how."""
