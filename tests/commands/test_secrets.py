"""Of a stream's address, only the scheme, the host and the port are shown."""

import socket
from pathlib import Path

import pytest
from helpers import mvdet, save_scene

from mvdet.footage import live
from mvdet.formats.addresses import origin

ADDRESSES = [
    "rtsp://{host}/x?password=P@SECRET",
    "rtsp://{host}/x?password=P&SECRET",
    "rtsp://user:my SECRET@{host}/x",
    "rtsp://user:p@SECRET@{host}/x?pw=a@SECRET",
    "http://{host}/videostream.cgi?loginuse=admin&loginpas=SECRET",
    "http://{host}?p=SECRET",
    "rtmp://{host}/live/SECRET",
]


@pytest.mark.parametrize("address", ADDRESSES)
@pytest.mark.parametrize("host", ["10.0.0.7:554", "cam.example.org", "[::1]:80"])
def test_an_address_is_shown_as_its_origin(address, host):
    assert origin(address.format(host=host)) == f"{address.partition(':')[0]}://{host}"


@pytest.mark.parametrize("login", ["u:1234/SECRET", "u:p@SECRET/x", "u:SECRET#1", "SECRET/x"])
def test_a_password_that_looks_like_a_host_is_not_shown(login):
    assert origin(f"rtsp://{login}@cam.example.org/x") == "rtsp://***"


def everything_written(capsys, *arguments):
    errors = mvdet(*arguments, code=2)
    files = [path.read_text() for path in Path().glob("out*/**/*") if path.is_file()]
    return "".join([errors, capsys.readouterr().out, *files])


@pytest.fixture
def deaf_port():
    """Held by the test, with nothing listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize("address", ADDRESSES)
def test_no_command_shows_or_saves_a_secret(address, deaf_port, site, capsys, monkeypatch):
    monkeypatch.setattr(live, "FIRST_FRAME", 0.1)
    address, content = address.format(host=deaf_port), site.content()
    for camera in content["cameras"]:
        camera["frames"] = address
    misplaced = site.content() | {"labels": address}
    for arguments in (
        ["check", f"data.path={save_scene(content)}", "out=out"],
        ["evaluate", f"data.path={save_scene(misplaced, 'misplaced.yaml')}"],
        ["detect", f"data.path={address}", "--cfg"],
        ["detect", f"frames={address}"],
        ["detect", address],
    ):
        text = everything_written(capsys, *arguments)
        assert deaf_port in text and "SECRET" not in text


@pytest.mark.parametrize(
    "frames",
    ["u:SECRET@cam/x", "rtsp:/u:SECRET@cam/x", "rtsp://u:a,SECRET@cam/x", "rtsp://u:a,SECRET"],
)
def test_a_mistyped_address_is_not_shown(frames, capsys):
    Path("scene.yaml").write_text(f"cameras: [{{name: a, calibration: a.yml, frames: {frames}}}]")
    assert "SECRET" not in everything_written(capsys, "detect", "data.path=scene.yaml")
