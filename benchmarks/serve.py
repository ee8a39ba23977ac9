"""What serving costs beside `detect`, how soon a frame reaches a browser, and a simulated week.

python -m benchmarks.serve CHECKPOINT SCENE_FILE     the scene's cameras are folders of JPEGs
python -m benchmarks.serve --week OUT
"""

import argparse
import contextlib
import json
import resource
import statistics
import subprocess
import sys
import threading
import time
from datetime import datetime, timedelta
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener
from zoneinfo import ZoneInfo

import numpy as np
import yaml

import mvdet
from mvdet.calibration.rewriting import own_keys
from mvdet.detections import Detections, Frame
from mvdet.formats.calibration.keys import to_keys
from mvdet.formats.names import natural_order
from mvdet.service.archive import Archive
from mvdet.service.board import Board
from mvdet.service.days import Days
from mvdet.service.history_route import history
from mvdet.service.reporter import Reporter
from mvdet.tracking.events import EventCounter

BROWSERS = 10
SECONDS = 12
"""Of each measurement, after a third as long to settle."""
ROUNDS = 3
OPEN = build_opener(ProxyHandler({})).open


def scene_keys(path):
    """With a zone, a line and an alert."""
    scene = mvdet.Scene.load(path)
    content = own_keys(scene)
    for entry, camera in zip(content["cameras"], scene.rig, strict=True):
        entry["calibration"] = to_keys(camera)
    corners = scene.site.grid.corners
    half = (corners + corners.mean(axis=0)) / 2
    alerts = {"busy": {"zone": "middle", "over": 2, "for": 5}}
    shapes = {"zones": {"middle": half.tolist()}, "lines": {"across": half[::2].tolist()}}
    return content | shapes | {"alerts": alerts, "pose": "world_to_camera", "axes": "opencv"}


@contextlib.contextmanager
def cameras(content, fps):
    """The scene, with each folder sent as an MJPEG stream on loopback."""
    folders = [Path(entry["frames"][0]) for entry in content["cameras"]]
    names = [sorted((p.name for p in f.glob("*.jpg")), key=natural_order)[-60:] for f in folders]
    films = [[(f / n).read_bytes() for n in own] for f, own in zip(folders, names, strict=True)]

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            film = films[int(self.path[1:])]
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                while True:
                    data = film[int(time.monotonic() * fps) % len(film)]
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}"
                    self.wfile.write(f"{head}\r\n\r\n".encode() + data + b"\r\n")
                    time.sleep(-time.monotonic() % (1 / fps))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        streams = [
            entry | {"frames": f"{address}/{view}", "fps": fps}
            for view, entry in enumerate(content["cameras"])
        ]
        yield content | {"cameras": streams}
        server.shutdown()


@contextlib.contextmanager
def running(name, content, *arguments):
    with TemporaryDirectory() as folder:
        Path(folder, "scene.yaml").write_text(yaml.safe_dump(content))
        words = [name, f"data.path={folder}/scene.yaml", f"out={folder}/out", *arguments]
        command = [sys.executable, "-m", "mvdet", *words]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process, Path(folder, "out")
            finally:
                process.kill()


def rate_of(count):
    """Frames a second."""
    while count() < 10:
        time.sleep(0.5)
    time.sleep(SECONDS / 3)
    before, began = count(), time.monotonic()
    time.sleep(SECONDS)
    return (count() - before) / (time.monotonic() - began)


def detect_rate(content, checkpoint):
    with running("detect", content, f"checkpoint={checkpoint}", "track=true") as (_, out):
        return rate_of(lambda: sum(p.read_bytes().count(b"\n") for p in out.glob("frames.csv")))


def browse(address, arrivals):
    """As the page listens. The drawing is the browser's machine's work."""
    with contextlib.suppress(OSError, HTTPException), OPEN(f"{address}api/events") as stream:
        for line in stream:
            if line.startswith(b'data: {"time"'):
                taken = datetime.fromisoformat(json.loads(line[6:])["time"]).timestamp()
                arrivals.append((time.monotonic(), time.time() - taken))


def serve_rate_and_delays(content, checkpoint):
    with running("serve", content, f"checkpoint={checkpoint}", "port=0") as (process, _):
        announcement = next(line for line in process.stderr if line.startswith("serving on"))
        address = announcement.split()[2].rstrip(";")
        arrivals = []
        for _ in range(BROWSERS):
            threading.Thread(target=browse, args=(address, arrivals), daemon=True).start()

        def frames():
            with OPEN(f"{address}metrics") as lines:
                return next(float(n.split()[1]) for n in lines if n.startswith(b"mvdet_frames_t"))

        rate = rate_of(frames)
        return rate, [delay for at, delay in arrivals if at > time.monotonic() - SECONDS]


def compare(title, content, checkpoint):
    """In turns, since a machine's speed drifts."""
    alone, served, delays = [], [], []
    for _ in range(ROUNDS):
        alone.append(detect_rate(content, checkpoint))
        rate, more = serve_rate_and_delays(content, checkpoint)
        served.append(rate)
        delays += more
    detect, serve = statistics.median(alone), statistics.median(served)
    usual, slow = np.percentile(delays, [50, 99])
    print(
        f"{title}: detect {detect:.1f} frames a second, serve {serve:.1f} "
        f"({serve / detect - 1:+.0%}); from picture to browser {usual:.2f} s, and {slow:.2f} s at "
        "the 99th percentile",
        flush=True,
    )


def week(out):
    """Ten people circle a room, a frame a second, through the end of summer time."""
    zone = ZoneInfo("Europe/Zurich")
    lens = {"K": [[200, 0, 320], [0, 200, 240], [0, 0, 1]], "size": [640, 480]}
    camera = {"name": "C1", "calibration": lens | {"R": [np.pi, 0, 0], "t": [-5, 5, 9]}}
    shapes = {"zones": {"half": [[0, 0], [5, 0], [5, 10], [0, 10]]}}
    shapes["lines"] = {"door": {"ends": [[5, 0], [5, 5]], "left": "out", "right": "in"}}
    scene = mvdet.Scene.load({"area": {"x": [0, 10], "y": [0, 10]}, "cameras": [camera], **shapes})
    reporter = Reporter(Days(out, zone), Board())
    reporter.begin(scene.reader.content)
    counter = EventCounter(scene, max_gap=1.5)
    first = datetime(2026, 10, 22, tzinfo=zone)
    for day in range(7):
        start, end = (int((first + timedelta(day + n)).timestamp()) for n in (0, 1))
        for second in range(start, end):
            # A lap takes a minute, and then each place in the ring has a new person.
            laps, phase = np.divmod(second - first.timestamp() + 6 * np.arange(10) + 0.5, 60)
            angle = 2 * np.pi * phase / 60
            xy = 5 + 4 * np.column_stack([np.cos(angle), np.sin(angle)])
            people = Detections.certain(xy, 10 * laps + np.arange(10))
            reporter.add(counter.count(Frame(0, float(second), people, (True,))), ())
        date = (first + timedelta(day)).date()
        size = sum(path.stat().st_size for path in (out / str(date)).iterdir())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        print(f"{date}: {size / 1e6:.0f} MB stored; {peak:.1f} MB of memory at most", flush=True)
    for attempt in ("first", "second"):
        began = time.perf_counter()
        days = history(Archive(out), first.date(), date)["days"]
        print(f"the week's history takes {time.perf_counter() - began:.2f} s the {attempt} time")
    print("Crossings, of which ten a minute are true:", [day["lines"]["door"] for day in days])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--fps", type=float, nargs="+", default=[10, 50], help="of the streams")
    parser.add_argument("--week", type=Path)
    given = parser.parse_args()
    if given.week:
        week(given.week)
        return
    checkpoint, scene = given.files
    for fps in given.fps:
        with cameras(scene_keys(scene), fps) as content:
            compare(f"streams of {fps:g} frames a second", content, checkpoint)


if __name__ == "__main__":
    main()
