"""The components that stand in for Scrapy's own, and the extension that ties them to a job."""
