"""Opens a file in headless Chromium, takes the steps in the other arguments, and prints JSON.

A step is `keys:KEY KEY…`, `picture:FILE`, or JavaScript. The output has `results`, a value for each
script, and the page's `errors`, its `requests`, and the `seconds` that it took to draw.
"""

import base64
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
]
DRAWN = "new Promise(it => requestAnimationFrame(() => setTimeout(() => it(performance.now()))))"
KEY_CODES = {"Enter": 13, "Tab": 9}


class Page:
    """Speaks the DevTools protocol over pipes, so that nothing listens on a port."""

    def __init__(self, profile: str) -> None:
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # Chromium wants the pipes as descriptors 3 and 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *flags]
        self.browser = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.events: list[dict[str, Any]] = []
        self._unread = b""
        self._session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def receive(self) -> dict[str, Any]:
        assert self.browser.stdout
        while b"\0" not in self._unread:
            more = os.read(self.browser.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method: str, **parameters: Any) -> Any:
        assert self.browser.stdin
        request = {"id": 1, "method": method, "params": parameters, **self._session}
        self.browser.stdin.write(json.dumps(request).encode() + b"\0")
        self.browser.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def evaluate(self, script: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def press(self, key: str) -> None:
        event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
        text = "\r" if key == "Enter" else key * (len(key) == 1)
        self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def seen(self, *methods: str) -> list[Any]:
        return [event["params"] for event in self.events if event.get("method") in methods]


def visit(page: Page, file: Path, steps: list[str]) -> dict[str, Any]:
    size = {"width": 1200, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
    page.call("Emulation.setDeviceMetricsOverride", **size)
    page.call("Emulation.setFocusEmulationEnabled", enabled=True)
    page.events.clear()
    page.call("Page.navigate", url=file.as_uri())
    while not page.seen("Page.loadEventFired"):
        page.receive()
    seconds = page.evaluate(DRAWN) / 1000
    results = []
    for step in steps:
        verb, _, rest = step.partition(":")
        if verb == "keys":
            for key in rest.split():
                page.press(key)
        elif verb == "picture":
            page.evaluate(DRAWN)
            Path(rest).write_bytes(base64.b64decode(page.call("Page.captureScreenshot")["data"]))
        else:
            results.append(page.evaluate(step))
    urls = [it["request"]["url"] for it in page.seen("Network.requestWillBeSent")]
    return {
        "results": results,
        "errors": page.seen(
            "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"
        ),
        "requests": [url for url in urls if url != file.as_uri() and not url.startswith("data:")],
        "seconds": seconds,
    }


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        page = Page(profile)
        try:
            print(json.dumps(visit(page, Path(sys.argv[1]).resolve(), sys.argv[2:])))
        finally:
            # It ends when its pipe closes.
            page.browser.communicate(timeout=60)


main()
