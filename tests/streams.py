"""An RTSP server on loopback, and cameras that publish to it."""

import contextlib
import itertools
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

import av
import pytest
import yaml

PASSWORD = "s3cr3t"


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def rtsp_server(transport="tcp"):
    if not shutil.which("mediamtx"):
        pytest.skip("mediamtx is not on the PATH")
    port = free_port()
    user = {
        "user": "cam",
        "pass": PASSWORD,
        "permissions": [{"action": "publish"}, {"action": "read"}],
    }
    config = dict.fromkeys(
        ["rtmp", "hls", "webrtc", "srt", "api", "metrics", "playback"], False
    ) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": [transport],
        "rtpAddress": f"127.0.0.1:{port // 2 * 2}",
        "rtcpAddress": f"127.0.0.1:{port // 2 * 2 + 1}",
        "authInternalUsers": [user],
        "paths": {"all_others": None},
    }
    Path("mediamtx.yml").write_text(yaml.safe_dump(config))
    with subprocess.Popen(
        ["mediamtx", "mediamtx.yml"], stdout=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stdout if "[RTSP]" in line)
        try:
            yield f"rtsp://cam:{PASSWORD}@127.0.0.1:{port}"
        finally:
            process.kill()


class Publisher(threading.Thread):
    def __init__(self, url, images, transport="tcp"):
        super().__init__(daemon=True)
        self.options = {"rtsp_transport": transport}
        self.url, self.images, self.stop, self.ready = (
            url,
            images,
            threading.Event(),
            threading.Event(),
        )
        self.start()
        assert self.ready.wait(20)

    def run(self):
        with av.open(self.url, "w", format="rtsp", options=self.options) as container:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": "1", "qp": "20"}
            stream = container.add_stream("libx264", 10, options=options)
            stream.codec_context.height, stream.codec_context.width = self.images[0].shape[:2]
            start = time.monotonic()
            for count in itertools.count():
                image = self.images[int(time.monotonic() * 10) % len(self.images)]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
                self.ready.set()
                if self.stop.wait(max(0, start + count / 10 - time.monotonic())):
                    return

    def end(self):
        self.stop.set()
        self.join()
