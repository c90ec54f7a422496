from setuptools import find_packages, setup

# The project template is shipped inside the package, so that `scrapy-archival init` works from a wheel.
TEMPLATE = "scrapy_archival.project_template"

setup(
    packages=[*find_packages(include=["scrapy_archival*"]), TEMPLATE, f"{TEMPLATE}.archive_project"],
    package_dir={TEMPLATE: "project_template"},
    package_data={"": ["py.typed", "*.cfg", "*.html", "*.css", "*.js"]},
)
