"""The queues of a crawl, and the stores that keep them."""
