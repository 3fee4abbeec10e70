"""Pages of HTML printed to PDF, through the Chrome, Edge or Chromium that is installed."""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from specrunner.backends.progress import Progress, silent
from specrunner.errors import Span, SpecError

_COMMANDS = (
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "microsoft-edge",
    "chrome",
    "msedge",
)
_MAC_APPLICATIONS = ("Google Chrome", "Microsoft Edge", "Chromium")
_WINDOWS_PROGRAMS = ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")
_WINDOWS_FOLDERS = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-extensions", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"),
    *("--use-mock-keychain", "--password-store=basic"),
)
# The browser reads its commands from descriptor 3, and answers on 4.
_WITH_PIPES = ("/bin/sh", "-c", 'exec "$@" --remote-debugging-pipe 3<&0 4>&1 </dev/null >/dev/null', "sh")
_FIGURES_READY = "Promise.allSettled([...document.images].map(image => image.decode()))"
_SECONDS_A_PAGE = 120
_BY_HAND = "Name a Chrome, Edge or Chromium in SPECRUNNER_BROWSER, or leave out --pdf and print the HTML yourself."


def installed_browser() -> str:
    """The path of the program named in SPECRUNNER_BROWSER, or else of the first browser in the usual places."""
    named = os.environ.get("SPECRUNNER_BROWSER")
    places = [*_COMMANDS, *(f"/Applications/{name}.app/Contents/MacOS/{name}" for name in _MAC_APPLICATIONS)]
    if sys.platform == "win32":
        # Windows would look for a bare name in the current folder, which may be a stranger's.
        places = [
            f"{os.environ[key]}/{name}" for name in _WINDOWS_PROGRAMS for key in _WINDOWS_FOLDERS if key in os.environ
        ]
    if found := next(filter(None, map(shutil.which, [named] if named else places)), None):
        return found
    raise SpecError(Span("--pdf"), f"There is no program {named}." if named else "No browser was found.", _BY_HAND)


def pdf_files(files: Mapping[str, bytes], progress: Progress = silent) -> dict[str, bytes]:
    """A PDF for each HTML page among the files, by its path with the suffix changed."""
    pages = {path.removesuffix(".html"): page for path, page in files.items() if path.endswith(".html")}
    browser = installed_browser()
    printed: dict[str, bytes] = {}
    # The browser refuses to start in its sandbox as root.
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            command = [browser, *_FLAGS, *as_root, f"--user-data-dir={folder}/profile"]
            with _printer(command, Path(folder)) as printer:
                for stem, page in pages.items():
                    progress("Printing", len(printed), len(pages))
                    printed[f"{stem}.pdf"] = printer.pdf(page)
    except (OSError, EOFError, subprocess.SubprocessError):
        raise SpecError(Span("--pdf"), f"{browser} did not print the pages. Nothing was written.", _BY_HAND) from None
    return printed


class _StartedForEachPage:
    """Prints through the browser's command line, where it cannot be handed pipes."""

    def __init__(self, command: list[str], folder: Path) -> None:
        self._command, self._page, self._pdf = command, folder / "page.html", folder / "page.pdf"

    def pdf(self, page: bytes) -> bytes:
        self._page.write_bytes(page)
        self._pdf.unlink(missing_ok=True)
        printing = ("--no-pdf-header-footer", f"--print-to-pdf={self._pdf}", self._page.as_uri())
        subprocess.run([*self._command, *printing], capture_output=True, timeout=_SECONDS_A_PAGE, check=True)
        return self._pdf.read_bytes()


class _OpenTab:
    """Prints in one tab of a running browser, through its DevTools protocol. It opens no port and loads no address."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._process, self._unread, self._count = process, b"", 0
        self._session: dict[str, str] = {}
        self._frame = self.ask("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.ask("Target.attachToTarget", targetId=self._frame, flatten=True)

    def pdf(self, page: bytes) -> bytes:
        self.ask("Page.setDocumentContent", frameId=self._frame, html=page.decode())
        self.ask("Runtime.evaluate", expression=_FIGURES_READY, awaitPromise=True)
        return base64.b64decode(self.ask("Page.printToPDF", printBackground=True)["data"])

    def ask(self, method: str, **parameters: Any) -> Any:
        """The result of one command. A browser that takes too long is ended, which raises `EOFError`."""
        assert self._process.stdin
        self._count += 1
        watchdog = threading.Timer(_SECONDS_A_PAGE, self._process.kill)
        watchdog.start()
        try:
            request = {"id": self._count, "method": method, "params": parameters, **self._session}
            self._process.stdin.write(json.dumps(request).encode() + b"\0")
            self._process.stdin.flush()
            reply = next(message for message in iter(self._message, None) if message.get("id") == self._count)
        finally:
            watchdog.cancel()
        if "result" not in reply:
            raise OSError(reply)
        return reply["result"]

    def _message(self) -> Any:
        assert self._process.stdout
        while b"\0" not in self._unread:
            if not (more := os.read(self._process.stdout.fileno(), 1 << 20)):
                raise EOFError
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


@contextmanager
def _printer(command: list[str], folder: Path) -> Iterator[_OpenTab | _StartedForEachPage]:
    if sys.platform == "win32":
        yield _StartedForEachPage(command, folder)
        return
    pipe = subprocess.PIPE
    with subprocess.Popen([*_WITH_PIPES, *command], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        try:
            yield _OpenTab(process)
        finally:
            # The browser closes when its input does.
            with suppress(OSError, subprocess.TimeoutExpired):
                process.communicate(timeout=5)
            process.kill()
