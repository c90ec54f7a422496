"""The names in a launch's folder that both a crawl and the tools that read it must know."""

INDEX = "indexes/index.cdxj"
UNSORTED_INDEX = f"{INDEX}.unsorted"
OPEN_SUFFIX = ".open"  #: Of an archive file that is still being written
