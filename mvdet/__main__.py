import sys

from mvdet.commands import main

sys.exit(main())
