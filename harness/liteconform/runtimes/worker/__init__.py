"""The worker process, which keeps a runtime warm and runs each model in a fork of that.

    monitor: talks to the harness, keeps the end of each log and enforces the limits. It imports no runtime
      host: imports the runtime, then only forks, so that its memory is the same before every job
        runner: converts, loads and runs one model; whatever it does to its memory dies with it

A runner is forked before its job comes, and the reply doesn't wait for its exit, since with TensorFlow in memory each
of those takes longer than a model does. The suite's jobs may ask to share a runner. That spares each of them a
runtime's first use, and under QEMU the translation of its code, which take far longer than a small model.

Like the adapters, this package is sent to the worker as source and needs only Python 3.9 and NumPy.
"""
