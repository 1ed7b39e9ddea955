"""What duckrough keeps in a database: its tables, and the values that they hold."""
