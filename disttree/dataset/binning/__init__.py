"""Profile the data (pass 1), and decide from the profile how each column becomes codes."""
