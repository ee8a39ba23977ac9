import sys

from mvdet.commands.entry import main

sys.exit(main())
