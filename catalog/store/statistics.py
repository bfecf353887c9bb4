"""The statistics from which SQLite plans queries, in any client."""

from sqlalchemy import Connection

# ANALYZE samples this many rows of each index, so it takes about as long in a catalog of any size.
_SAMPLED_ROWS = 2000


def refresh_statistics(connection: Connection) -> None:
    connection.exec_driver_sql(f"PRAGMA analysis_limit={_SAMPLED_ROWS}")
    connection.exec_driver_sql("ANALYZE")
