import threading

from symdiff_jax.search.crew import Crew

PATIENCE = 20  # Seconds, which only a failing test waits.


def test_one_thread_runs_a_job_only_when_it_is_collected():
    done = []
    with Crew() as crew:
        collect = crew.aside(lambda: done.append(1) or "result")
        crew.aside(lambda: done.append(2))
        assert not done and collect() == "result"
    assert done == [1]


def test_the_next_job_takes_the_core_of_a_thread_that_waits():
    started, second_ran = threading.Event(), threading.Event()
    with Crew(2) as crew:
        first = crew.aside(lambda: started.set() or second_ran.wait(PATIENCE))
        second = crew.aside(lambda: second_ran.set() or "second")
        assert started.wait(PATIENCE) and not second_ran.is_set()
        assert first() and second() == "second"


def test_a_job_that_is_wanted_does_not_wait_for_its_turn():
    released = threading.Event()
    with Crew(2) as crew:
        first = crew.aside(lambda: released.wait(PATIENCE))
        assert crew.aside(threading.current_thread)() is threading.current_thread()
        released.set()
        assert first()


def test_jobs_that_have_not_started_end_with_the_search():
    released, done = threading.Event(), []
    with Crew(2) as crew:
        crew.aside(lambda: released.wait(PATIENCE))
        crew.aside(lambda: done.append(1))
        crew.dismiss()
        released.set()
    assert crew.is_dismissed and not done
