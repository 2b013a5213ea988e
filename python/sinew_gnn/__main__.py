"""The `sinew` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Runs the program on this process's command line, and returns its exit status."""
    # The program handles Ctrl-C itself. Python's handler would raise an exception afterwards.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_program(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
