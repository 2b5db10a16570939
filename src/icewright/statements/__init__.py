"""SQL statements, turned into reads of tables and calls on them."""
