import json
import subprocess
from contextlib import closing
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from serving import Mosquitto
from streams import PASSWORD, free_port, wait_for

from mvdet.service.mqtt import Broker
from mvdet.service.topics import retained


def state(**zones):
    return {"total": 1, "zones": zones, "crossings": {}, "alerts": {}, "cameras": {}}


@given(st.sets(st.text("a/+#%2F$ \0\n北", min_size=1, max_size=4), max_size=8))
def test_each_name_is_one_level_of_a_topic_of_its_own(names):
    topics = [t for t in retained("site", state(**dict.fromkeys(names, 1))) if "/zones/" in t]
    assert len(topics) == len(names)
    assert all(t.count("/") == 2 and t.isprintable() and not set(t) & set("+#") for t in topics)


def test_a_zone_that_is_gone_is_taken_from_the_broker_and_from_home_assistant():
    with Mosquitto() as mosquitto:
        for zones in ({"a/b": 2, "c": None}, {"c": 0}):
            with closing(Broker(mosquitto.address, "shop", Path())) as broker:
                broker.show(state(**zones))
                wait_for(
                    lambda z=zones: mosquitto.latest("shop/zones/a%2Fb") == str(z.get("a/b", ""))
                )
            wait_for(lambda: mosquitto.latest("shop/status") == "offline")
    configs = [
        text for topic, text in dict(mosquitto.messages).items() if topic.endswith("/config")
    ]
    assert {json.loads(text)["name"] for text in configs if text} == {"People", "People in c"}
    assert mosquitto.latest("shop/zones/c") == "0"


def test_many_events_come_in_order_after_a_wrong_password_is_put_right():
    with Mosquitto() as mosquitto:
        with closing(Broker(mosquitto.address.replace("/@x", "y"), "mvdet", Path())) as broker:
            for number in range(200):
                broker.tell("crossing", {"event_id": number})
            wait_for(lambda: broker.fault)
            assert "Not authorized" in broker.fault and PASSWORD not in broker.fault
        with closing(Broker(mosquitto.address, "mvdet", Path())) as broker:
            wait_for(lambda: len(mosquitto.events("crossing")) == 200 and not broker.outbox.waiting)
    assert [event["event_id"] for event in mosquitto.events("crossing")] == list(range(200))


def test_tls_needs_a_certificate_that_is_trusted(monkeypatch):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out own.pem -subj /CN=site"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    port = free_port()
    address = f"mqtts://site:{PASSWORD}/@x@127.0.0.1:{port}"
    with closing(Broker(address, "shop", Path())) as broker:
        wait_for(lambda: broker.fault)
        assert "cannot be reached (Connection refused)" in broker.fault
    with Mosquitto(f"listener {port} 127.0.0.1\ncertfile own.pem\nkeyfile key.pem\n") as mosquitto:
        with closing(Broker(address, "shop", Path())) as broker:
            wait_for(lambda: broker.fault)
            assert "certificate that is not trusted (self" in broker.fault
        assert mosquitto.latest("shop/status") is None
        monkeypatch.setenv("SSL_CERT_FILE", "own.pem")
        with closing(Broker(address, "shop", Path())):
            wait_for(lambda: mosquitto.latest("shop/status") == "online")
