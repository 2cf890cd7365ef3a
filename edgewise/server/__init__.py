"""The HTTP API, the WebSocket and webhooks."""
