"""Which Redis is trusted."""

import subprocess

import pytest
from pydantic import ValidationError

from propensa_store.settings import Settings
from propensa_worker.broker import Publisher, celery_app
from tests.conftest import started
from tests.support.cluster import Redis, free_port


def app_for(url):
    return celery_app(Settings(database_url="postgresql:///unused", broker_url=url))


def reachable(url):
    return Publisher(app_for(url), None, sweeping=False).reachable(10)


def test_tls_needs_a_trusted_certificate_of_the_right_name(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=redis -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with started(lambda: Redis(*tls)):
        assert not reachable(f"rediss://127.0.0.1:{port}/0")
        assert reachable(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}")
        assert not reachable(f"rediss://localhost:{port}/0?ssl_ca_certs={certificate}")
        assert reachable(f"rediss://localhost:{port}/0?ssl_cert_reqs=none")
        with pytest.raises(ValidationError, match="ssl_cert_reqs"):
            app_for(f"rediss://127.0.0.1:{port}/0?ssl_cert_reqs=requierd")


@pytest.mark.parametrize("name", ["BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"])
def test_another_programs_celery_settings_are_ignored(broker, monkeypatch, name):
    monkeypatch.setenv(f"CELERY_{name}", "memory://")
    app = app_for(broker.url)
    assert app.connection_for_read().port == app.connection_for_write().port == broker.port
    assert app.conf.result_backend is None
