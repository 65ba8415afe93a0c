"""Tables whose metadata says which files hold the current rows: Delta, Iceberg and streaming sinks."""
