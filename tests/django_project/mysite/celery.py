import json
import os

from celery import Celery, signals
from celery.utils.dispatch import Signal

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mysite.settings")

app = Celery("mysite", broker=os.environ["CELERY_BROKER_URL"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


def note(what, about=None):
    with open(os.environ["SHOP_NOTES"], "a") as notes:
        notes.write(json.dumps({"what": what, "about": about, "pid": os.getpid()}) + "\n")


def note_signal(signal, sender, **_):
    note(signal.name, getattr(sender, "name", str(sender)))


for each in vars(signals).values():
    if isinstance(each, Signal):
        each.connect(note_signal)
