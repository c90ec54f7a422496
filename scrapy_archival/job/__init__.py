"""A job on disk: its directory, its outputs and its commit point."""
