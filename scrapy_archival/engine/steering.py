"""The extension through which a running crawl is steered."""


class Steering:
    pass
