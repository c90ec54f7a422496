"""The web console and Heritrix's REST API, over a folder of jobs."""
