"""icewright beside Spark and its JVM-free peers, on tables that Iceberg Java wrote."""
