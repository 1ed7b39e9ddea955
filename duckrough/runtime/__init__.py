"""What kernels run on: arrays, vector lanes, compiling, threads and the cluster."""
