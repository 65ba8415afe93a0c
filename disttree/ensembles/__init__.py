"""Forests and boosting. Both hand the one grower several roots, and a view of the shards for each."""
