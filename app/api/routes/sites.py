from typing import Annotated

from app.api.callers import Admin, Db, Reviewer
from app.api.routing import Limit, PathId, new_router
from app.common.fields import Id
from app.kinds.readings import sites
from app.kinds.readings.schemas import SiteIn, SiteOut
from app.storage.paging import Page

router = new_router("Sites")

SiteId = Annotated[str, PathId("mill")]


@router.put("/sites/{id:text}", response_model=SiteOut)
def put_site(id: SiteId, site: SiteIn, caller: Admin, database: Db) -> dict:
    """Create a site, or change the fields that the body names. Its readings with no place take the site's."""
    with database.write() as connection:
        sites.describe(connection, caller.program.id, {id: site})
        return sites.get(connection, caller.program, id)


@router.get("/sites", response_model=Page[SiteOut])
def list_sites(caller: Reviewer, database: Db, limit: Limit = 100, cursor: Id | None = None) -> dict:
    """The program's sites, by id."""
    with database.read() as connection:
        return sites.search(connection, caller.program, limit, cursor)


@router.get("/sites/{id:text}", response_model=SiteOut)
def get_site(id: SiteId, caller: Reviewer, database: Db) -> dict:
    """A site's name and place, and how many readings it has."""
    with database.read() as connection:
        return sites.get(connection, caller.program, id)
