"""The ``regtune`` command.

`app` declares the commands and imports nothing heavy, so that ``--help`` is quick. The work is
done in `regtune.workflow`.
"""

import gc
import io
import signal
import sys
from collections.abc import Sequence

from regtune.cli.app import app
from regtune.cli.terminal import print_error

BAD_INPUT = 2
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments after the program's name; by default those of the process.

    Examples
    --------
    >>> main(["--version"])  # doctest: +ELLIPSIS
    regtune ...
    0
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if argv is None:
        # By default the signal would end the process at once, and leave its temporary files.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(args=None if argv is None else list(argv), prog_name="regtune")
    except SystemExit as finished:
        return int(finished.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        print_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return BAD_INPUT
    except MemoryError:
        print_error("out of memory; try fewer columns, a shorter --grid, or fit --cluster local")
        return BAD_INPUT
    except ValueError as error:
        print_error(str(error))
        return BAD_INPUT
    finally:
        if argv is None:
            # The process is about to end. Collecting the libraries' objects would delay that,
            # after Ctrl-C too, by half a second.
            gc.freeze()
    return 0
