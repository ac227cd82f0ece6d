"""The review page, the Monitor and the API."""
