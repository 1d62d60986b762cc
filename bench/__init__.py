"""Kiln beside other frameworks: its speed, and the agreement of its results. See README.md."""
