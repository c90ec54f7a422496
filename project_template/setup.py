"""Used by scrapyd-deploy. Data files in archive_project/ are deployed too: seeds=package:archive_project/FILE"""

from setuptools import find_packages, setup

setup(
    name="archive_project",
    version="1.0",
    packages=find_packages(),
    package_data={"": ["*.txt", "*.csv", "*.tsv", "*.gz", "*.json"]},
    entry_points={"scrapy": ["settings = archive_project.settings"]},
)
