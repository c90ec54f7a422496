"""Running pages in a Chromium that has no network: each request is answered by the crawl, or from an archive."""
