"""Files that last as long as a block does, in a folder that no other user can read."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def path(name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fieldcheck-") as folder:
        yield Path(folder, name)


@contextmanager
def copy_of(source: IO[bytes], name: str) -> Iterator[Path]:
    """For a stream that has to be read more than once."""
    with path(name) as copy:
        with copy.open("wb") as file:
            shutil.copyfileobj(source, file)
        yield copy
