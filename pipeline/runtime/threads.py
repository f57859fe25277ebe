"""A thread pool that still works while Python exits."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, ParamSpec, TypeAlias, TypeVar

_P = ParamSpec("_P")
_Result = TypeVar("_Result")
_Job: TypeAlias = tuple[Future[Any], Callable[[], Any]]


class ThreadPool(ThreadPoolExecutor):
    """Python's own pools refuse work once the main thread has ended, which is before `atexit` handlers run.

    The threads are daemons, so the owner must shut the pool down. asyncio requires a ThreadPoolExecutor subclass.
    """

    def __init__(self, size: int, name: str) -> None:
        self._size, self._name = size, name
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._workers: list[threading.Thread] = []
        self._idle = threading.Semaphore(0)
        self._lock = threading.Lock()
        self._is_shut_down = False

    def submit(self, work: Callable[_P, _Result], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_Result]:
        future: Future[_Result] = Future()
        job = future, partial(work, *args, **kwargs)
        with self._lock:
            if self._is_shut_down:
                raise RuntimeError(f"the thread pool {self._name} has been shut down")
            if not self._idle.acquire(blocking=False) and len(self._workers) < self._size:
                self._add_worker()
            if self._workers:
                self._jobs.put(job)
                return future
        _run(*job)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._is_shut_down = True
            with suppress(Empty):
                while cancel_futures:
                    if job := self._jobs.get_nowait():
                        job[0].cancel()
            for _ in self._workers:
                self._jobs.put(None)
        for worker in self._workers if wait else ():
            worker.join()

    def _add_worker(self) -> None:
        worker = threading.Thread(target=self._serve, name=f"{self._name}_{len(self._workers)}", daemon=True)
        try:
            worker.start()
        except RuntimeError:  # Some Python 3.12 releases start no thread at exit. The caller then does the work.
            if not is_exiting():
                raise
        else:
            self._workers.append(worker)

    def _serve(self) -> None:
        while job := self._jobs.get():
            _run(*job)
            del job  # Else the last batch would stay in memory.
            self._idle.release()


def is_exiting() -> bool:
    return not threading.main_thread().is_alive()


def _run(future: Future[Any], work: Callable[[], Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
            del future, work  # The error's traceback holds this frame, which would make a cycle.
