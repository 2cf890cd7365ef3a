"""Edgewise: a fast, durable executor for JSON workflow graphs."""
