"""A number that models give each row, such as its loss, as the target of a tree that finds segments."""
