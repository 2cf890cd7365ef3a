import os

from psycopg.conninfo import conninfo_to_dict

_database = conninfo_to_dict(os.environ["SHOP_DATABASE_URL"])

INSTALLED_APPS = ["shop"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _database.pop("dbname"),
        **{key.upper(): value for key, value in _database.items()},
        "CONN_MAX_AGE": None,
    }
}
LOGGING = {"version": 1}  # This disables the loggers that exist.

CELERY_BROKER_URL = CELERY_RESULT_BACKEND = os.environ["CELERY_BROKER_URL"]
CELERY_TASK_DEFAULT_QUEUE = "shop"
CELERY_BROKER_POOL_LIMIT = 25
CELERY_WORKER_SEND_TASK_EVENTS = True
