"""The same as `mvdet evaluate`."""

import sys

from mvdet.commands.entry import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
