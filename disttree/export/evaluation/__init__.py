"""An evaluation as people see it: labelled tables, plots and a page."""
