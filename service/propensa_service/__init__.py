"""The HTTP API, the report, the console and the `propensa` command."""
