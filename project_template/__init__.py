"""The project template. It is installed as ``scrapy_archival.project_template``; a copy does not need this file."""
