"""A process for each adapter, so that one that takes too long or too much memory can be stopped."""

import gc
import multiprocessing
import time
import warnings
from contextlib import suppress
from dataclasses import replace

import psutil

from tests.benchmarks.speed.data import MIN_ROW_COUNT, SyntheticData


class WorkerError(Exception):
    """`timeout_seconds` is None unless the call timed out."""

    def __init__(self, message, timeout_seconds=None):
        super().__init__(message)
        self.timeout_seconds = timeout_seconds


class WorkerSession:
    """The state and methods of the worker process."""

    adapter = None
    is_warm = False

    def prepare_case(self, adapter_class, case, store):
        if not self.is_warm:
            # A slow peer is timed only once, and that run must not include the library's lazy imports.
            self.is_warm = True
            self.prepare_case(adapter_class, replace(case, data=SyntheticData(MIN_ROW_COUNT)), store)
            self.adapter.measure_call()
            self.close_case()
            gc.freeze()
        self.adapter = adapter_class(case, store)
        self.adapter.prepare_call()

    def measure_call(self):
        return self.adapter.measure_call()

    def sample_result(self):
        return self.adapter.sample_last_result()

    def close_case(self):
        if self.adapter is not None:
            self.adapter.close()
        self.adapter = None
        gc.collect()


def _serve_requests(pipe):
    warnings.simplefilter("ignore")
    session = WorkerSession()
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            method_name, arguments = pipe.recv()
            try:
                pipe.send((getattr(session, method_name)(*arguments), None))
            except Exception as error:
                pipe.send((None, f"failed: {type(error).__name__}: {' '.join(str(error).split())[:400]}"))


class Worker:
    def __init__(self, max_bytes):
        self.max_bytes, self.process = max_bytes, None

    def call_method(self, method_name, *arguments, timeout=300):
        """Calls a method of the `WorkerSession`."""
        if self.process is None:
            context = multiprocessing.get_context("spawn")
            self.pipe, child_pipe = context.Pipe()
            self.process = context.Process(target=_serve_requests, args=(child_pipe,))
            self.process.start()
            child_pipe.close()
        self.pipe.send((method_name, arguments))
        try:
            self._wait_for_reply(timeout)
            result, failure = self.pipe.recv()
        except EOFError, ConnectionError:
            self.stop()
            raise WorkerError("failed: its process died") from None
        except WorkerError:
            self.stop()
            raise
        if failure:
            raise WorkerError(failure)
        return result

    def _wait_for_reply(self, timeout):
        deadline, process_info = time.monotonic() + timeout, psutil.Process(self.process.pid)
        while not self.pipe.poll(0.1):
            if time.monotonic() > deadline:
                raise WorkerError(f"timed out after {timeout:.3g} s", timeout)
            if process_info.memory_info().rss > self.max_bytes:
                raise WorkerError(f"out of memory: RSS exceeded {self.max_bytes / 1e9:.0f} GB")

    def close_case(self):
        if self.process is not None:
            self.call_method("close_case")

    def stop(self):
        if self.process is not None:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    child.kill()
            self.process.kill()
            self.process.join()
            self.pipe.close()
            self.process = None
