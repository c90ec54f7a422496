"""A launch's reports: Heritrix's text files, report.html and the crawl manifest."""
