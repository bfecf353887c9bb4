"""The SQLite file: its schema, connections, upgrades, upkeep and the one writer."""
