"""Grow a boosted tree whole, in kernels, where all the shards lie in this process's memory."""
