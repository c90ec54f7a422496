"""Settings for `scrapy crawl archive`. The commented values are the defaults, or examples where there is none."""

SPIDER_MODULES = ["scrapy_archival.spiders"]
ASYNCIO_EVENT_LOOP = "uvloop.Loop"
LOG_LEVEL = "INFO"

# Both run any code that they are sent.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False

# Tell site owners who is crawling, and how to reach you.
# USER_AGENT = "Mozilla/5.0 (compatible; scrapy-archival; +https://example.org/about-our-crawler)"
# WARC_OPERATOR = "Example Library"

# Any of warc, arc, kw3 and mirror.
# ARCHIVE_WRITERS = "warc"

# The least pause in seconds between a response and the next request to that host.
# DOWNLOAD_DELAY = 1
# ROBOTSTXT_OBEY = True

# How many links away from a seed to go; 0 for no limit.
# DEPTH_LIMIT = 20
