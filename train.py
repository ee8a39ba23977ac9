"""The same as `mvdet train`."""

import sys

from mvdet.commands.entry import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
