"""Python's cycle collector, set for our work."""

import gc


def tune_collector() -> None:
    """A batch makes many small objects and no cycles. Searching them for cycles took a third of its time."""
    gc.freeze()
    gc.set_threshold(100_000)
