"""What the supervisor starts. The role on the command line is only there for `ps` to show."""

import json
import logging
import signal
import sys

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # No traceback for a Ctrl-C during the imports.

    from ...models.errors import SettingsError
    from ..cli import REFUSED, tune_process
    from ..code_cache import needing_a_cache
    from ..logs import set_up_logging
    from ..settings import Settings, check

    tune_process()
    settings = check(Settings, json.loads(sys.stdin.readline() or sys.exit()), {})
    set_up_logging(settings.log_level, settings.log_format, stamped=True)
    try:
        with needing_a_cache():
            from .checks import with_run_defaults
            from .serving import serve
    except SettingsError as error:
        logging.getLogger(__package__).error("%s", error)
        sys.exit(REFUSED)
    serve(with_run_defaults(settings), lifeline=sys.stdin.fileno())
