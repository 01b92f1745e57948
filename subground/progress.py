"""Progress of long work, reported to whoever listens: the terminal, the dashboard or nobody."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]

_displays: ContextVar[tuple[Display, ...]] = ContextVar("displays", default=())


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    """Send all progress within the block to `display` too."""
    token = _displays.set((*_displays.get(), display))
    try:
        yield
    finally:
        _displays.reset(token)


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Advance]:
    """Show a bar while the block runs. Call the yielded function, from any thread, with each amount done."""
    with ExitStack() as stack:
        bars = [stack.enter_context(display(label, total)) for display in _displays.get()]

        def advance(amount: float) -> None:
            for bar in bars:
                bar(amount)

        yield advance
