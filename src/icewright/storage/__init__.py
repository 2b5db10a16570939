"""Bytes in and out of the places where tables live."""
