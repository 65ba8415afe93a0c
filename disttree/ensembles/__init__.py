"""Forests and boosting. Both call `grow` with a view of the shards for each tree."""
