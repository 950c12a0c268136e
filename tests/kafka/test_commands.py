"""`send`, `tail`, the example, options and logins, as a user runs them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from kafka_rig import CLIENTS, KSPINE, PATIENCE, Broker, Rig, free_ports
from kspine import InputError
from kspine.cli import app
from kspine.kafka.cluster import Cluster

SECRET = "s3cr=t #pass"


def kspine(*arguments, status=0, **environment):
    command = [*KSPINE, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE, env=os.environ | environment
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def test_a_file_sent_through_kafka_is_labelled_as_run_labels_it(rig, library, tmp_path):
    rows, labels, config = tmp_path / "pets.csv", tmp_path / "labels.csv", tmp_path / "kspine.toml"
    lines = [
        f"{n % 2 * 9 + n / 99},{['red', 'blue'][n % 2]},{'' if n else 'cat'}" for n in range(60)
    ]
    rows.write_text("\n".join(["size,colour,pet", *lines]))
    labels.write_text("id,label\n3,d\x9bog\n", encoding="utf-8")
    config.write_text(f'bootstrap = "{rig.address}"\nname = "wrong"\nclient = "{library}"\nk = 9\n')
    given = {"KSPINE_CONFIG": str(config), "KSPINE_NAME": rig.name}
    rig.worker()
    how = [rows, "--label=pet", "--labels", labels]
    assert "sent 60 rows" in kspine("send", *how, "--rate=200", **given).stderr
    printed = kspine("tail", "--from-start", "-n", 60, **given).stdout
    kspine("run", *how, "-o", tmp_path / "run.jsonl")
    expected = list(map(json.loads, (tmp_path / "run.jsonl").read_bytes().splitlines()))
    assert list(map(json.loads, printed.splitlines())) == expected
    assert expected[-1]["label"] == "d\x9bog"
    assert "\x9b" not in printed
    example = Path(__file__).parents[2] / "examples" / "kafka_client.py"
    shown = rig.start([sys.executable, example, rig.address, rig.name])
    assert shown.wait(PATIENCE) == 0, shown.said
    assert "new-1: cat" in shown.said
    assert "new-2: dog" in shown.said


def test_send_refuses_labels_that_could_land_on_the_wrong_rows(rig, tmp_path):
    rows, labels = tmp_path / "pets.csv", tmp_path / "labels.csv"
    rows.write_text("\n".join(["id,size", *(f"{n},{n % 7 / 3}" for n in range(1, 60))]))
    labels.write_text("id,label\n3,dog\n")
    where = ["--bootstrap", rig.address, "--name", rig.name]
    said = kspine("send", rows, "--labels", labels, *where, status=2).stderr
    assert "--id 'id'" in said and "sent 0 rows" in said


def test_tail_waits_for_a_deployment_that_is_starting(rig):
    where = ["--bootstrap", rig.address, "--name", rig.name]
    tail = rig.start([*KSPINE, "tail", "-n", "1", *where]).hear("waiting for")
    rig.worker().hear("serving")
    rig.send("points", [b'{"id": "first", "features": [1]}'])
    assert tail.wait(PATIENCE) == 0
    assert '"first"' in tail.said


def test_a_broker_that_is_not_there_is_named(library):
    address = f"127.0.0.1:{free_ports(1)}"
    said = kspine("kafka", "--name=x", "--bootstrap", address, "--client", library, status=2).stderr
    assert f"cannot reach Kafka at {address}" in said


def test_logins_over_tls(java, tmp_path, pets):
    port, key, cert = free_ports(3), tmp_path / "key.pem", tmp_path / "cert.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject]
    subprocess.run([*request, "-keyout", key, "-out", cert], check=True, capture_output=True)
    (tmp_path / "both.pem").write_text(key.read_text() + cert.read_text())
    names = ["PLAINTEXT", "CONTROLLER", "SASL_SSL"]
    module = "org.apache.kafka.common.security.plain.PlainLoginModule required"
    settings = {
        "listeners": ",".join(f"{name}://127.0.0.1:{port + n}" for n, name in enumerate(names)),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"
        "SASL_SSL:SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{module} user_me="{SECRET}";',
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tmp_path / "both.pem",
    }
    properties = tmp_path / "client.properties"
    properties.write_text(
        f"security.protocol=SASL_SSL\nssl.ca.location={cert}\nsasl.mechanism=PLAIN\n"
        f'sasl.jaas.config={module} \\\n  username="me" \\\n  password="{SECRET}";\n'
    )
    with Broker(tmp_path, settings, port) as broker:
        for library in CLIENTS:
            secure = [f"--bootstrap=127.0.0.1:{port + 2}", f"--properties={properties}"]
            with Rig(broker.address, tmp_path, *secure, "--client", library) as rig:
                good, bad = rig.worker(), rig.worker(KSPINE_KAFKA_SASL_PASSWORD="wr0ng-one")
                good.hear("serving")
                rig.send("points", pets(0, 5, labelled=2), partition=0)
                assert rig.read("predictions", 5)[4]["label"] == "cat"
                assert bad.wait(PATIENCE) == 2
                assert "password" in bad.said
                good.stop()
                assert SECRET not in good.said + bad.said
                assert "wr0ng-one" not in bad.said


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("sasl.password=hunter2", "sasl.password is set, but security.protocol is PLAINTEXT"),
        ("security.protocol=SASL_PLAINTEXT\nssl.ca.location=hunter2", "ssl.ca.location is set"),
        ("security.protocol=hunter2", "must be one of"),
        ("security.protocol=sasl_ssl\nsasl.mechanisms=plain", "needs sasl.username and"),
        ("security.protocol=SSL\nssl.truststore.location=hunter2", "give a PEM file"),
        ("# comment\n\nhunter2", "line 3: expected NAME=VALUE"),
    ],
)
def test_properties_that_would_not_work_are_refused_without_their_values(tmp_path, text, problem):
    (file := tmp_path / "client.properties").write_text(text)
    with pytest.raises(InputError, match=problem) as refusal:
        Cluster.given("127.0.0.1:1", file, None)
    assert "hunter2" not in str(refusal.value).lower()


def test_properties_cannot_weaken_the_guarantees(tmp_path):
    text = "\ufeffbootstrap.servers = a:1, b:2\r\nisolation.level=read_uncommitted\r\nacks=0\r\n"
    (file := tmp_path / "client.properties").write_text(text, encoding="utf-8")
    cluster = Cluster.given(None, file, None)
    assert (cluster.bootstrap, cluster.properties) == ("a:1,b:2", {})


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("windwo = 5", "'windwo' is not one of"),
        ("k = 1.5", "Invalid value for '--k'"),
        ("k = ", "not TOML"),
        ("name = 'a b'", "cannot name a topic"),
        ("name = 'a'\npoints-topic = 'a.log'", "cannot serve two purposes"),
        ("name = 'a'", "give --bootstrap as HOST:PORT"),
    ],
)
def test_bad_options_are_refused(tmp_path, text, problem):
    (file := tmp_path / "kspine.toml").write_text(text)
    name = [] if "name" in text else ["--name=a"]
    result = CliRunner().invoke(app, ["kafka", "--config", str(file), *name])
    assert result.exit_code == 2
    assert problem in " ".join(result.stderr.split())
