from kombu.asynchronous.timer import Timer

from edgewise.workers.oversight import drop_canceled_timers


def test_canceled_time_limits_leave_the_timer_and_the_rest_stay_in_order():
    timer = Timer()
    entries = {seconds: timer.call_after(seconds, print) for seconds in (3600, 10, 500, 20, 40)}
    for seconds in (10, 500):
        entries[seconds].cancel()
    drop_canceled_timers(timer)
    assert [scheduled.entry for scheduled in timer.queue] == [entries[20], entries[40], entries[3600]]
