"""The `ebbmine` command. It imports only what the command in hand needs, so that it starts fast."""

import atexit
import gc
import logging
import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from typing import NoReturn

from ..models.errors import EbbmineError, InputError, SettingsError
from .code_cache import needing_a_cache
from .logs import set_up_logging

log = logging.getLogger(__name__)

COMMANDS = {
    "demo": "Watch both miners follow a generated shop whose habits drift.",
    "mine": "Mine a file, without Kafka.",
    "run": "Run the pipeline on a Kafka topic.",
    "ask": "Put the questions of mine to what a pipeline has read.",
    "trend": "Count any items or conditions over time, in a pipeline's history or a file.",
    "produce": "Send a file's transactions to a topic.",
    "watch": "Show a pipeline's output in the terminal.",
    "dashboard": "Explore a pipeline or a file in a browser, with a JSON API.",
    "broker": "Start a one-node Apache Kafka on loopback, for development.",
    "reset": "Delete a pipeline's state, internal topics and offsets.",
}
FILES_TAKEN = {"mine": "+", "produce": "+", "trend": "*", "dashboard": "*"}
USAGES = {"+": " FILE...", "*": " [FILE...]", None: ""}
SERVICES = ("run", "dashboard")
DONE, FAILED, REFUSED, INTERRUPTED = 0, 1, 2, 130
OBJECTS_BETWEEN_COLLECTIONS = 500_000


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message}. See {self.prog} --help")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the process's own command line, or as a guest in another program, `arguments`."""
    if arguments is None:
        arguments = sys.argv[1:]
        tune_process()
    set_up_logging("info", "text", stamped=False)
    try:
        _run(list(arguments))
        sys.stdout.flush()
    except EbbmineError as error:
        log.error("%s", error)
        return REFUSED if isinstance(error, SettingsError | InputError) else FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader has all that it wants.
        _discard_output()
    except OSError as error:
        log.error("%s", error, exc_info=log.isEnabledFor(logging.DEBUG))
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        return FAILED
    return DONE


def _discard_output() -> None:
    """Python would try to flush it again at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(arguments: list[str]) -> None:
    first = _first_parser()
    chosen = first.parse_args(arguments[:1])
    if chosen.version:
        from .. import __version__

        print(f"ebbmine {__version__}")
    elif chosen.command:
        _run_command(chosen.command, arguments[1:])
    else:
        first.print_help()


def _first_parser() -> ArgumentParser:
    parser = _Parser(
        prog="ebbmine",
        usage="%(prog)s COMMAND [flags]",
        description="What goes together in a stream, right now.\n\ncommands:\n"
        + "\n".join(f"  {name:<11}{job}" for name, job in COMMANDS.items()),
        epilog="ebbmine COMMAND --help lists a command's flags.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", nargs="?", choices=COMMANDS, metavar="COMMAND", help="as above")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    return parser


def _run_command(command: str, arguments: list[str]) -> None:
    from .flags import Once, add_flags
    from .history.settings import UNTIL_READ
    from .settings import load_settings

    parser = _Parser(
        prog=f"ebbmine {command}",
        usage=f"%(prog)s{USAGES[FILES_TAKEN.get(command)]} [flags]",
        description=COMMANDS[command],
        epilog="Each flag is also a variable (--log-level is EBBMINE_LOG_LEVEL) and a key of the "
        "TOML file. Flags win over variables, and variables over the file.",
        allow_abbrev=False,
    )
    if command in FILES_TAKEN:
        parser.add_argument(
            "files",
            metavar="FILE",
            nargs=FILES_TAKEN[command],
            help="a file, a folder, or - for standard input",
        )
    parser.add_argument("--config", action=Once, metavar="FILE", help="a TOML file of settings")
    add_flags(parser, command)

    parsed, unknown = parser.parse_known_args(arguments)
    if unknown:
        parser.error(_not_understood(unknown, parser))
    flags = vars(parsed)
    files = [flags.pop("files")] if command in FILES_TAKEN else []
    config = flags.pop("config")
    settings = load_settings(flags | UNTIL_READ if command == "ask" else flags, config)
    from .unused import refuse_unused_flags  # It loads numpy, which --help does without.

    refuse_unused_flags(flags, settings, command, *files)
    set_up_logging(settings.log_level, settings.log_format, stamped=command in SERVICES)
    with needing_a_cache():
        import_module(f".commands.{command}", __package__).main(*files, settings)


def tune_process() -> None:
    """Without this, a small job takes twice the CPU."""
    # Importing numba makes many objects that live to the end, and a collection walks them all.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Nothing here uses BLAS. Its threads would spin, and numba would import scipy to look for it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.modules.setdefault("scipy.linalg.cython_blas", None)  # type: ignore[arg-type]


def _not_understood(unknown: list[str], parser: ArgumentParser) -> str:
    """Name the flag but not its value, which may be a password."""
    flags = [each.partition("=")[0] for each in unknown if each.startswith("-")]
    if not flags:
        return "too many arguments: quote a value that holds a space or a *"
    known = [word.rstrip(",") for word in parser.format_help().split() if word.startswith("--")]
    guesses = get_close_matches(flags[0], known, n=1, cutoff=0.75)
    return f"no such flag: {flags[0]}" + "".join(f" (did you mean {each}?)" for each in guesses)
