"""One log on standard error, for Surefoot and for the libraries under it."""

import logging
import sys

import structlog

from surefoot.settings import Settings


def get_logger(name: str) -> structlog.stdlib.BoundLogger:
    """Writes through `logging`, so that a program that embeds Surefoot decides where the lines go."""
    processors = [structlog.stdlib.filter_by_level, structlog.stdlib.render_to_log_kwargs]
    return structlog.stdlib.BoundLogger(logging.getLogger(name), processors, {})


def configure_logging(settings: Settings, *, is_service: bool) -> None:
    """A command that a person waits for logs only warnings, as text, unless the settings ask for more."""
    is_terminal = sys.stderr.isatty()
    as_text = (is_terminal or not is_service) if settings.log_format == "auto" else settings.log_format == "text"
    render = structlog.dev.ConsoleRenderer(colors=is_terminal) if as_text else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.ExtraAdder(),
                structlog.stdlib.add_log_level,
                structlog.processors.TimeStamper(fmt="iso"),
                # Formatted here, because the console's own tracebacks would print local variables, and so secrets.
                structlog.processors.format_exc_info,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                render,
            ]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    is_quiet = not is_service and "log_level" not in settings.model_fields_set
    logging.getLogger("surefoot").setLevel("WARNING" if is_quiet else settings.log_level.upper())
