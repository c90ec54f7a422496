"""Fetching, with the bytes taken at the socket."""
