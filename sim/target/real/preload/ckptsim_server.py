"""Imports once, and forks for each process that asks.

A server has the command line of the processes that it stands in for, and waits within Python's
start-up. A fork returns from there, so Python itself runs the script and finalizes.
"""

from __future__ import annotations

import array
import atexit
import contextlib
import ctypes
import fcntl
import gc
import io
import marshal
import os
import select
import signal
import socket
import stat
import sys
import time
import types
from typing import Any

import ckptsim_generators as generators
import ckptsim_hook as hook
import ckptsim_imports as imports
from ckptsim_imports import Unsafe

PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, PR_SET_PTRACER = 1, 22, 38, 0x59616D61
SECCOMP_MODE_FILTER, CAPABILITY_VERSION_3 = 2, 0x20080522
MOST_DESCRIPTORS = 253  # as many as one message can carry
libc = ctypes.CDLL(None, use_errno=True)


class FilterProgram(ctypes.Structure):
    _fields_ = [("length", ctypes.c_ushort), ("code", ctypes.c_char_p)]


def checked(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def prctl(*arguments: int) -> int:
    return int(libc.prctl(*map(ctypes.c_ulong, (*arguments, 0, 0, 0, 0)[:5])))


class ImportEffects:
    """What the imports printed and left in TMPDIR, which each fork has to do again."""

    def __init__(self, prefix: str) -> None:
        self.paths = {fd: f"{prefix}.{fd}.output" for fd in (1, 2)}
        self.printed: dict[int, bytes] = {}
        self.temporary: dict[str, bytes | None] = {}
        for fd, path in self.paths.items():
            with open(path, "wb") as file:
                os.dup2(file.fileno(), fd)

    def collect(self) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        for fd, path in self.paths.items():
            with open(path, "rb") as file:
                self.printed[fd] = file.read()
        # Any other TMPDIR is the user's, and is not emptied between runs.
        tmpdir = os.environ.get("TMPDIR", "")
        if not tmpdir.startswith(os.path.dirname(os.path.dirname(self.paths[1])) + "/"):
            return
        for parent, _, names in os.walk(tmpdir):
            self.temporary[parent] = None
            for name in names:
                with contextlib.suppress(OSError), open(os.path.join(parent, name), "rb") as file:
                    self.temporary[file.name] = file.read()

    def repeat(self) -> None:
        for path, data in self.temporary.items():
            with contextlib.suppress(FileExistsError):
                if data is None:
                    os.mkdir(path)
                else:
                    with open(path, "xb") as file:
                        file.write(data)
        for fd, text in self.printed.items():
            with contextlib.suppress(OSError):
                while text:
                    text = text[os.write(fd, text) :]


def has_work_at_exit(thing: Any) -> bool:
    if issubclass(type(thing), (io.BytesIO, io.StringIO)):
        return False
    if type(thing) in (io.FileIO, io.BufferedReader, io.BufferedWriter, io.TextIOWrapper):
        with contextlib.suppress(ValueError, OSError):
            return bool(thing.writable() and thing.fileno() > 2)
        return False
    return type(thing) is not types.GeneratorType or thing.gi_frame is not None


def with_finalizers() -> list[object]:
    """Of the objects that are not frozen."""
    things = gc.get_objects()
    kinds = {id(type(thing)): type(thing) for thing in things}
    final = {key for key, kind in kinds.items() if any("__del__" in vars(b) for b in kind.__mro__)}
    return [thing for thing in things if id(type(thing)) in final and has_work_at_exit(thing)]


def is_standard(kind: type) -> bool:
    """What the standard library makes at an import, such as its resource tracker, saves nothing."""
    origin = hook.origin_of(sys.modules.get(kind.__module__)) or ""
    return hook.is_installed(origin) and not hook.is_package(origin)


def writes_a_file() -> bool:
    return any(
        stat.S_ISREG(os.fstat(fd).st_mode) and fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE
        for fd in hook.open_descriptors()
    )


def prepare_exit(imports_have_finalizers: list[bool]) -> None:
    """Most of an exit goes into taking apart the frozen modules and their native libraries.

    That is left out only if no file is open for writing and no object has a finalizer to run.
    """
    needed = True
    with contextlib.suppress(Exception):
        needed = imports_have_finalizers[0] or writes_a_file() or bool(with_finalizers())
    if needed:
        gc.unfreeze()
    elif hasattr(libc, "on_exit"):
        # Once Python has finalized, these two run first, in reverse order.
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)


def enter_namespaces(user: int, mount: int) -> None:
    joins_user = not os.path.samestat(os.fstat(user), os.stat("/proc/self/ns/user"))
    if joins_user:
        checked(libc.setns(user, 0))
    if not os.path.samestat(os.fstat(mount), os.stat("/proc/self/ns/mnt")):
        checked(libc.setns(mount, 0))
    # Joining gave every capability, which a cold process has lost at its exec.
    if joins_user and os.geteuid() != 0:
        header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
        checked(libc.capset(header, (ctypes.c_uint32 * 6)()))


def become_traced(client: socket.socket, tracer: int, filter_out: int) -> None:
    prctl(PR_SET_PTRACER, tracer)  # it fails where there is no Yama to ask
    client.send(b"forked %d" % os.getpid())
    with open(filter_out, "rb", closefd=False) as pipe:
        code = pipe.read()
    if not code or hook.status_field(b"TracerPid") == b"0":
        raise OSError("the tracer could not attach")
    if hook.status_field(b"Threads") != b"1":
        raise OSError("a thread starts at every fork")
    program = FilterProgram(len(code) // 8, code)
    checked(prctl(PR_SET_NO_NEW_PRIVS, 1))
    checked(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program)))


def take_descriptors(wanted: list[tuple[int, bool]], received: list[int], client: int) -> int:
    """Closes all others but the client's, and gives the number that this now has."""
    above = max([2, *(fd for fd, _ in wanted)]) + 1
    moved = [fcntl.fcntl(fd, fcntl.F_DUPFD, above) for fd in (*received, client)]
    for fd in set(hook.open_descriptors()) - set(moved):
        os.close(fd)
    for index, (fd, inheritable) in enumerate(wanted):
        os.dup2(moved[index], fd, inheritable)
        os.close(moved[index])
    return moved[-1]


def take_settings(request: dict[str, Any]) -> None:
    os.umask(request["umask"])
    sys.argv[:] = request["argv"]
    sys.argv = request["argv"]
    for name, value in request["environment"].items():
        if value is None:
            os.environb.pop(name, None)
        else:
            os.environb[name] = value
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        handler, is_ignored = signal.getsignal(number), request["ignored"] >> (number - 1) & 1
        if is_ignored and handler in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, signal.SIG_IGN)
    generators.reseed()
    hook.set_order(request["order"])


def take_over(client: socket.socket, server: int, effects: ImportEffects) -> None:
    """In the fork. Until the client is told "traced", it can still run the script itself."""
    data, rights, flags, _ = client.recvmsg(
        hook.MOST_MESSAGE_BYTES, socket.CMSG_SPACE(4 * MOST_DESCRIPTORS)
    )
    if flags & (socket.MSG_TRUNC | socket.MSG_CTRUNC) or not rights:
        raise OSError("the request was cut short")
    request = marshal.loads(data)
    user, mount, folder, filter_out, *received = array.array("i", rights[0][2])
    os.setsid()
    enter_namespaces(user, mount)
    checked(prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
    if os.getppid() != server:
        raise OSError("the server has ended")
    os.fchdir(folder)
    take_settings(request)
    signal.pthread_sigmask(signal.SIG_SETMASK, request["blocked"])
    become_traced(client, request["tracer"], filter_out)
    connection = take_descriptors(request["descriptors"], received, client.detach())
    os.write(connection, b"traced")
    os.close(connection)
    effects.repeat()


def accept_until_forked(listener: socket.socket) -> socket.socket:
    """It returns only in a fork, with its client. The server tells clients how their forks end."""
    clients: dict[int, socket.socket] = {}
    woken, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    handler = signal.signal(signal.SIGCHLD, lambda number, frame: None)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    while True:
        ready = select.select([woken, listener], [], [])[0]
        if woken in ready:
            os.read(woken, 4096)
        for process in list(clients):
            ended, status = os.waitpid(process, os.WNOHANG)
            if ended:
                with clients.pop(process) as client, contextlib.suppress(OSError):
                    client.send(b"ended %d" % status, socket.MSG_NOSIGNAL)
        if listener not in ready:
            continue
        client = listener.accept()[0]
        process = os.fork()
        if process == 0:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, handler or signal.SIG_DFL)
            for other in (listener, *clients.values()):
                other.close()
            return client
        clients[process] = client


def preload(folder: str, key: str, disk: str) -> ImportEffects | None:
    """Gives None if the imports are too quick to be worth it."""
    if hook.identity() != key:
        raise Unsafe("the command runs Python with limits, rights or namespaces of its own")
    if not os.environ.get("PYTHONHASHSEED", "0").isdigit():
        raise Unsafe("PYTHONHASHSEED asks for a new seed in every run")
    effects = ImportEffects(os.path.join(folder, key))
    descriptors, began = hook.open_descriptors(), time.monotonic()
    imports_have_finalizers = [True]
    atexit.register(prepare_exit, imports_have_finalizers)  # the first to register runs last
    profile = imports.read_profiles(folder, key)
    with generators.noting_unseeded():
        imports.import_all(profile, disk)
    if time.monotonic() < began + hook.LEAST_SECONDS:
        return None
    imports.check_ignores_family(profile)
    gc.collect()
    imports.check_can_fork(descriptors)
    effects.collect()
    imports_have_finalizers[0] = not all(is_standard(type(thing)) for thing in with_finalizers())
    gc.freeze()
    return effects


def serve(folder: str, key: str, disk: str) -> None:
    """It returns only in a fork. The harness reads the last line of our first standard output."""
    report = os.dup(1)
    try:
        effects = preload(folder, key, disk)
        outcome = "ready" if effects else "quick"
    except Unsafe as reason:
        effects, outcome = None, "unsafe " + " ".join(str(reason).split())
    if effects:
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        folder_fd = os.open(folder, os.O_PATH)
        listener.bind(hook.socket_address(folder_fd, key))
        listener.listen(socket.SOMAXCONN)
        os.close(folder_fd)
    os.write(report, b"\n" + outcome.encode(errors="backslashreplace"))
    if not effects:
        os._exit(0)
    os.close(report)
    server = os.getpid()
    take_over(accept_until_forked(listener), server, effects)
