"""Fill the kernel cache before the first job, by running small jobs of every usual kind."""
