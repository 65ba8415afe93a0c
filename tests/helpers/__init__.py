"""Oracles, data and servers that several tests share."""
