"""What the commands share: flags of their own, a short help, and errors in one line."""

import atexit
import contextlib
import gc
import io
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import Any

from absl import flags

from symdiff_jax.support.errors import InputError

_RARELY = 200_000  # New objects between two garbage collections.


class Command:
    """A command's flags and its entry point.

    Args:
        usage: The start of its help, with an example.
        operands: The names of its positional arguments.
    """

    def __init__(self, usage: str | None, *operands: str) -> None:
        self.usage, self.operands = (usage or "").strip(), operands
        self.flags = flags.FlagValues()
        self._rare: set[str] = set()
        self._arguments: Sequence[str] = ()

    def flag(
        self,
        name: str,
        default: Any,
        help: str,
        *,
        kind: type | None = None,
        choices: Sequence[str] = (),
        least: float | None = None,
        rare: bool = False,
    ) -> None:
        """Defines a flag of the default's type, or of `kind`. Only --helpfull lists a rare one."""
        kind = kind or type(default)
        options = dict[str, Any](flag_values=self.flags)
        if choices:
            flags.DEFINE_enum(name, default, list(choices), help, **options)
        elif kind in (int, float):
            define: Any = flags.DEFINE_integer if kind is int else flags.DEFINE_float
            define(name, default, help, lower_bound=least, **options)
        else:
            define = flags.DEFINE_bool if kind is bool else flags.DEFINE_string
            define(name, default, help, **options)
        if rare:
            self._rare.add(name)

    def run(self, main: Callable[..., None], arguments: Sequence[str] | None = None) -> int:
        """Calls `main(flags, *operands)` and returns the exit status."""
        arguments = sys.argv[1:] if arguments is None else arguments
        self._arguments = arguments
        if {"-h", "--help", "--helpfull"} & set(arguments):
            print(self._help(full="--helpfull" in arguments))
            return 0
        if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack a name's letters.
            sys.stdout.reconfigure(errors="backslashreplace")
        # Collecting, while libraries load and as the process ends, takes a third of a short run.
        gc.set_threshold(_RARELY)
        atexit.register(gc.freeze)
        try:
            self.flags.unparse_flags()
            operands = self.flags(["", *arguments])[1:]
            if len(operands) != len(self.operands):
                expected = " ".join(self.operands) or "flags only"
                raise InputError(f"expected {expected}, got {' '.join(operands) or 'nothing'}")
            main(self.flags, *operands)
            sys.stdout.flush()
        except BrokenPipeError:  # The reader, such as `head`, has seen enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            return _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
        except (InputError, flags.Error) as error:
            return _fail(error)
        except KeyboardInterrupt:
            return 130
        return 0

    def line(self, name: str) -> str:
        """The command as it was last run."""
        return shlex.join(["symdiff", name, *self._arguments])

    def _help(self, full: bool) -> str:
        lines = [self.usage, ""]
        for name in self.flags:
            flag = self.flags[name]
            if full or name not in self._rare:
                label = f"--[no]{name}" if flag.boolean else f"--{name}"
                default = "" if flag.default in (None, "") else f" [{flag.default}]"
                lines.append(f"  {label:23}{flag.help}{default}")
        return "\n".join(lines)


def note(message: str) -> None:
    """Progress and remarks go to standard error, which keeps standard output for results."""
    with contextlib.suppress(OSError):  # Work goes on when nobody is reading.
        print(message, file=sys.stderr, flush=True)


def _fail(error: object) -> int:
    note("error: " + " ".join(str(error).split()))
    return 1
