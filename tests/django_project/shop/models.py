from django.db import connection, models


class Order(models.Model):
    label = models.TextField()


def backend_pid():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]
