"""What a traced Python does before its script: learn its imports, or have a fork take its place.

This runs in the user's process, so it imports next to nothing, and starts cold on any doubt.
"""

from __future__ import annotations

import marshal
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from socket import socket
    from typing import Any, NoReturn

# These differ from run to run. A fork is given its own, and no preloaded module may read them.
PER_RUN = (b"MASTER_PORT", b"TF_CONFIG", b"TORCHELASTIC_RUN_ID", b"TORCHELASTIC_ERROR_FILE")
# A fork is also given its own of these, which only tell through what shell a run was started.
OWN_VARIABLES = (*PER_RUN, b"PWD", b"OLDPWD", b"SHLVL", b"_")
ATTACH_FD = -0x636B70  # as in preload_tracing.c
LEAST_SECONDS = 0.2  # imports that are quicker than this are not worth a server
MOST_MESSAGE_BYTES = 1 << 18
STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"


def read_proc(name: str) -> bytes:
    with open("/proc/self/" + name, "rb") as file:
        return file.read()


def status_field(label: bytes) -> bytes:
    return read_proc("status").split(b"\n" + label + b":")[1].split()[0]


def open_descriptors() -> list[int]:
    listed = os.listdir("/proc/self/fd")
    return sorted(int(name) for name in listed if os.path.lexists("/proc/self/fd/" + name))


def without_ports(word: bytes) -> bytes:
    pieces = word.replace(b"=", b":").split(b":")
    return b":".join(b"" if piece.isdigit() and len(piece) == 5 else piece for piece in pieces)


def identity() -> str:
    """A digest of all that a process must share with a server for a fork to take its place."""
    words = read_proc("cmdline").split(b"\0")[:-1]
    own = len(words) - len(sys.argv) + 1
    facts = (
        sys.executable,
        words[:own] + [without_ports(word) for word in words[own:]],
        sorted(item for item in os.environb.items() if item[0] not in OWN_VARIABLES),
        (os.getcwd(), os.stat("/")[1:3], os.getresuid(), os.getresgid()),
        (os.nice(0), sorted(os.sched_getaffinity(0)), read_proc("limits")),
        [os.readlink("/proc/self/ns/" + name) for name in ("ipc", "net", "pid", "uts")],
    )
    # A remainder serves as the digest, since hashlib takes long to import.
    return "%x" % (int.from_bytes(ascii(facts).encode(), "big") % (10**30 + 57))


def origin_of(module: object) -> str | None:
    """The file or folder of a module. It never triggers a lazy module's own __getattr__."""
    try:
        spec = object.__getattribute__(module, "__dict__")["__spec__"]
        if spec.origin in ("built-in", "frozen"):
            return STANDARD_LIBRARY
        origin = spec.origin or next(iter(spec.submodule_search_locations))
        return origin if isinstance(origin, str) and os.path.isabs(origin) else None
    except Exception:
        return None


def is_installed(origin: str) -> bool:
    return origin.startswith(STANDARD_LIBRARY) or is_package(origin)


def is_package(origin: str) -> bool:
    return "/site-packages/" in origin or "/dist-packages/" in origin


def publish(path: str, data: bytes) -> None:
    """The process may be killed at any moment, so a file gets its name once it is whole."""
    partial = "%s.%d.part" % (path, os.getpid())
    with open(partial, "wb") as file:
        file.write(data)
    os.replace(partial, path)


class Learner:
    """A finder that finds nothing, and notes each import with what it could see."""

    def __init__(self, folder: str) -> None:
        self.prefix = os.path.join(folder, identity())
        self.process, self.folder, self.script = os.getpid(), os.getcwd(), sys.argv[0]
        self.began = time.monotonic()
        self.next_write = self.began + LEAST_SECONDS
        self.raw: dict[bytes, bytes] = vars(os.environ)["_data"]
        self.environment = dict(self.raw)
        self.imports: dict[str, tuple[dict[bytes, bytes], int | None]] = {}
        words = read_proc("cmdline").split(b"\0")[:-1]
        variables = [b"=".join(item) for item in self.raw.items()]
        place = [os.getcwdb(), os.fsencode(sys.executable), b"%d" % len(words)]
        self.command = b"\0".join(place + words + variables) + b"\0"

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if self.raw != self.environment:
            self.environment = dict(self.raw)
        # A search for a name may come long before its import, which is the last search.
        self.imports.pop(name, None)
        generator = getattr(sys.modules.get("random"), "_inst", None)
        self.imports[name] = self.environment, generator and hash(generator.getstate()[1])
        # A process that is killed, as a parameter server is, never gets to its exit handlers.
        if time.monotonic() > self.next_write:
            self.write()

    def invalidate_caches(self) -> None:
        pass

    def write(self) -> None:
        elapsed = time.monotonic() - self.began
        self.next_write = self.began + 1.5 * elapsed
        if os.getpid() != self.process or elapsed < LEAST_SECONDS:
            return
        found = [
            (name, origin_of(sys.modules.get(name)), *circumstances)
            for name, circumstances in self.imports.copy().items()
        ]
        # After -m the script has no name among the modules, and its path is the first argument.
        script = sys.argv[0] if self.script == "-m" and sys.argv else self.script
        found.append(("__main__", os.path.join(self.folder, script), self.environment, None))
        profile = [entry for entry in found if entry[1]]
        try:
            if any(is_package(entry[1] or "") for entry in profile[:-1]):
                publish("%s.%d.profile" % (self.prefix, self.process), marshal.dumps(profile))
                publish(self.prefix + ".command", self.command)
        except OSError:
            pass  # without a profile, later runs start cold


def learn(folder: str) -> None:
    import atexit

    learner = Learner(folder)
    sys.meta_path.insert(0, learner)
    atexit.register(learner.write)


def socket_address(folder_fd: int, key: str) -> str:
    """The folder's own path may be too long for a socket."""
    return "/proc/self/fd/%d/%s.socket" % (folder_fd, key)


def ask_for_fork(folder: str, order: list[str], opened: list[int]) -> socket | None:
    """Gives the connection once a fork has taken over, and is traced. `opened` is for closing."""

    def hold(path: str, flags: int) -> int:
        opened.append(os.open(path, flags))
        return opened[-1]

    key, inherited = identity(), open_descriptors()
    if not os.path.exists("%s/%s.socket" % (folder, key)) or any(map(os.isatty, inherited)):
        return None
    sockets, signals = __import__("_socket"), __import__("_signal")
    request = {
        "argv": sys.argv,
        "order": order,
        "environment": {name: os.environb.get(name) for name in OWN_VARIABLES},
        "descriptors": [(fd, os.get_inheritable(fd)) for fd in inherited],
        "umask": int(status_field(b"Umask"), 8),
        "ignored": int(status_field(b"SigIgn"), 16),
        "blocked": list(signals.pthread_sigmask(signals.SIG_BLOCK, [])),
        "tracer": int(status_field(b"TracerPid")),
    }
    filter_out, filter_in = os.pipe()
    opened += [filter_out, filter_in]
    passed = [hold("/proc/self/ns/user", os.O_RDONLY), hold("/proc/self/ns/mnt", os.O_RDONLY)]
    passed += [hold(".", os.O_PATH), filter_out, *inherited]
    rights = b"".join(fd.to_bytes(4, sys.byteorder) for fd in passed)
    server: socket = sockets.socket(sockets.AF_UNIX, sockets.SOCK_SEQPACKET)
    try:
        server.connect(socket_address(hold(folder, os.O_PATH), key))
        server.sendmsg([marshal.dumps(request)], [(sockets.SOL_SOCKET, sockets.SCM_RIGHTS, rights)])
        answer = server.recv(64).split()
        if answer[:1] == [b"forked"]:
            try:
                os.fchown(ATTACH_FD, int(answer[1]), filter_in)
            except OSError:
                pass  # it always fails: the call is only there for the tracer to see
            os.close(opened.pop(opened.index(filter_in)))
            if server.recv(64) == b"traced":
                opened += inherited
                return server
    except OSError:
        pass
    server.close()
    return None


def end_as_the_fork_does(server: socket) -> NoReturn:
    """Meanwhile the tracer passes this process's signals on to the fork."""
    signals: Any = __import__("_signal")
    signals.pthread_sigmask(signals.SIG_SETMASK, [])
    status = int(server.recv(64).partition(b"ended ")[2] or signals.SIGKILL)
    if os.WIFSIGNALED(status):
        limits = __import__("resource")
        limits.setrlimit(limits.RLIMIT_CORE, (0, 0))
        if os.WTERMSIG(status) != signals.SIGKILL:
            signals.signal(os.WTERMSIG(status), signals.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def hand_over(folder: str, order: list[str]) -> None:
    """It returns only if this process has to run the script itself."""
    opened: list[int] = []
    try:
        server = ask_for_fork(folder, order, opened)
    finally:
        for fd in opened:
            os.close(fd)
    if server is not None:
        try:
            end_as_the_fork_does(server)
        finally:
            os._exit(1)


def import_own(name: str) -> Any:
    folder = os.path.dirname(__file__)
    sys.path.insert(0, folder)
    try:
        return __import__(name)
    finally:
        sys.path.remove(folder)


def set_order(order: list[str]) -> None:
    """If sets cannot be reversed the run fails, so that the harness tries real seeds instead."""
    try:
        if "reversed" in order:
            import_own("ckptsim_sets").reverse("seeded" in order)
    except Exception:
        os._exit(1)


def start(folder: str, mode: str, order: list[str]) -> None:
    if mode.startswith("serve "):
        # A server has the user's command line, and must never get as far as running it.
        try:
            import_own("ckptsim_server").serve(folder, *mode.split(" ", 2)[1:])
        except BaseException:
            try:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(1)
        return
    try:
        if mode == "learn":
            learn(folder)
        elif mode == "fork":
            hand_over(folder, order)
    except (OSError, IndexError):
        pass  # without /proc as we know it, the process starts cold
    set_order(order)
