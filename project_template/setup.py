"""Used by scrapyd-deploy. Text and CSV files in archive_project/ are deployed too, so seeds can go with it."""

from setuptools import find_packages, setup

setup(
    name="archive_project",
    version="1.0",
    packages=find_packages(),
    package_data={"": ["*.txt", "*.csv"]},
    entry_points={"scrapy": ["settings = archive_project.settings"]},
)
