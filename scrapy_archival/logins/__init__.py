"""Cookies and credentials, and keeping the operator's secrets out of what is written."""
