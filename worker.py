"""What a deployment runs. The same as `surefoot worker`."""

import sys

from surefoot.cli import main

if __name__ == "__main__":
    main(["worker", *sys.argv[1:]])
