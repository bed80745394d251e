"""Migrations: files that earlier releases wrote, rewritten in the formats of today."""
