import scrapy


class Gallery(scrapy.Spider):
    """Its pages go through the scheduler, and its images past it."""

    name = "gallery"
    custom_settings = {"ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1}, "FILES_STORE": "files"}

    async def start(self):
        yield scrapy.Request(self.site)

    def parse(self, response):
        yield from response.follow_all(css="a", errback=self.failed)
        yield {"file_urls": [response.urljoin(source) for source in response.css("img::attr(src)").getall()]}

    def failed(self, failure):
        self.logger.info("Failed: %s", failure.request.url)
