"""All that differs between kinds of program."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.core.kind.protocol import Kind
    from app.kinds.checklists import kind as checklists_kind
    from app.kinds.readings import kind as readings_kind

    _CHECKED_BY_MYPY: tuple[Kind, Kind] = readings_kind, checklists_kind
