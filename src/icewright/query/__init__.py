"""Queries over tables and other rows: names bound to views that read no more than a query needs."""
