"""A boosted tree: it is grown on gradients and Hessians, and each node holds its Newton step."""
