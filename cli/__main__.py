import sys

from subground.cli import main

sys.exit(main())
