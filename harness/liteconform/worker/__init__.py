"""The worker process, which keeps a runtime warm and runs each model in a fork of itself.

    worker: imports the runtime, then only forks, so that its memory is the same before every job
      monitor: reads one job, keeps the end of the log, enforces the limits and replies
        runner: converts, loads and runs; whatever it does to its memory dies with it

Like the adapters, this package is sent to the worker as source and needs only Python 3.9 and NumPy.
"""
