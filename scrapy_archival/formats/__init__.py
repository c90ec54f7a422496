"""Archive, index and log formats. Nothing here imports Scrapy."""
