"""The SQL of duckrough, shipped as the package `duckrough.sql`."""
