"""The `toolsieve` command, which is also `python -m toolsieve_gateway`."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own choices would keep Ctrl-C from the command, and pass to the programs that it starts.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    return _native.command(["toolsieve", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
