"""Row filters, in a small part of SQL. The text is parsed, and never evaluated as Python."""
