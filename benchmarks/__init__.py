"""Speed, memory and accuracy beside other trainers. Run `make bench`; docs/benchmarks.md has the method."""
