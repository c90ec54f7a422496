"""The names in a launch's folder that both a crawl and the tools that read it must know."""

CRAWL_LOG = "logs/crawl.log"
CRAWL_MANIFEST = "reports/crawl-manifest.txt"
INDEX = "indexes/index.cdxj"
UNSORTED_INDEX = f"{INDEX}.unsorted"
WARC_SUFFIXES = (".warc.gz", ".warc")
OPEN_SUFFIX = ".open"  #: Of an archive file that is still being written
