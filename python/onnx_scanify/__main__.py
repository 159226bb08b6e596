"""The onnx-scanify command."""

import os
import signal
import sys

from . import _native


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would notice Ctrl-C only when the run is over.
    return _native.run_program([os.fsencode(word) for word in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
