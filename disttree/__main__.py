"""Run the command line as `python -m disttree`."""

from disttree.cli import main

if __name__ == "__main__":
    main()
