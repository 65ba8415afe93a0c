"""Bring each open node's data to the splitter: as histograms, by a shuffle, or by a hand-off."""
