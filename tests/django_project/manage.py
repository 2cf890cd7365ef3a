"""A project as a team would have it before Edgewise: Django, and a Celery app with its own settings and handlers."""

import os

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mysite.settings")
    execute_from_command_line()
