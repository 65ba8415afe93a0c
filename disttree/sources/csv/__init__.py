"""CSV as people save it. A pass over every cell settles the types before any value is used."""
