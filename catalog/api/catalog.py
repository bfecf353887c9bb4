"""The public face of the catalog: one method per command.

Each method imports what does its work, so that a lookup never waits for the readers of files, the encoders or Jinja2.
"""

from catalog.api.comparing import Comparing
from catalog.api.keeping import Keeping
from catalog.api.looking import Looking
from catalog.api.preparing import Preparing
from catalog.api.texts import Texts


class Catalog(Keeping, Looking, Texts, Comparing, Preparing):
    """A catalog file: `path`, else `CATALOG_DB`, else one in the user's data folder.

    Only `ingest` and `merge` create the file. Threads may share one.
    Failures derive from `CatalogError`, and notes go to the `catalog` logger.
    """
