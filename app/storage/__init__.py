"""Connections, tables, paging and backups."""
