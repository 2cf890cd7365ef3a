"""The Celery app, its two lanes, and the supervisor that keeps them and the runs going."""
