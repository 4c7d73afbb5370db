import signal
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

import bpecore
from bpecore.cli import main


@pytest.fixture
def model(tmp_path):
    bpecore.train(texts=["ab"], vocab_size=257, mode="byte").save(tmp_path / "my.model")
    return str(tmp_path / "my.model")


def test_it_prints_its_address_and_serves_until_it_is_stopped(model):
    command = [sys.executable, "-m", "bpecore", "play", model]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True) as process:
        try:
            address = urlsplit(process.stdout.readline().strip())
            assert address.hostname == "127.0.0.1"
            with closing(HTTPConnection(address.netloc, timeout=60)) as connection:
                connection.request("GET", "/")
                assert b"<title>my.model: " in connection.getresponse().read()
        finally:
            process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
        assert len(process.stderr.readlines()) == 1


def test_a_port_that_is_taken_or_impossible(model, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["play", model, "--port", str(taken.getsockname()[1])]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "leave out --port" in line
    with pytest.raises(SystemExit):
        main(["play", model, "--port", "70000"])
    assert "not a port" in capsys.readouterr().err
