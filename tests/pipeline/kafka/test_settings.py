import pytest

from ebbmine.models.errors import SettingsError
from ebbmine.pipeline.kafka.connection import client_options
from ebbmine.pipeline.kafka.settings import KafkaSettings
from ebbmine.pipeline.settings import check

ACCOUNT = {"sasl_username": "miner", "sasl_password": "correct-horse"}


def test_topics_and_brokers_may_be_lists():
    settings = KafkaSettings(broker="a:1, [::1]:2", topic=["web,app", "web"])
    assert client_options(settings)["bootstrap_servers"] == ["a:1", "[::1]:2"]
    assert settings.source_topics == ("web", "app")


def test_a_password_travels_under_tls_unless_that_is_turned_off():
    assert client_options(KafkaSettings(**ACCOUNT))["security_protocol"] == "SASL_SSL"
    in_the_clear = KafkaSettings(**ACCOUNT, tls=False)
    assert client_options(in_the_clear)["security_protocol"] == "SASL_PLAINTEXT"


def test_printed_settings_hide_the_password():
    settings = KafkaSettings(**ACCOUNT)
    assert "horse" not in f"{settings} {settings!r} {settings.model_dump_json()}"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"broker": "localhost"}, "HOST:PORT"),
        ({"broker": "localhost:70000"}, "HOST:PORT"),
        ({"broker": "kafka://miner:correct-horse@localhost:9092"}, "HOST:PORT"),
        ({"topic": "two words"}, "letters, digits"),
        ({"name": ".."}, "letters, digits"),
        ({"sasl_password": "correct-horse"}, "together"),
        ({"sasl_mechanism": "SCRAM-SHA-512"}, "needs sasl-username"),
        ({"sasl_mechanism": "OAUTHBEARER"}, "need sasl-token-provider"),
        ({"sasl_token_provider": "correct-horse"}, "MODULE:NAME"),
        ({"sasl_token_provider": "a:b", **ACCOUNT}, "not both"),
        ({"max_message_size": "1KB"}, "8192 bytes"),
        ({"tls_key": __file__}, "need tls-cert"),
        ({"tls": False, "tls_ca": __file__}, "tls is off"),
    ],
)
def test_a_bad_setting_is_refused_without_showing_a_password(values, message):
    with pytest.raises(SettingsError, match=message) as failure:
        check(KafkaSettings, values, {})
    assert "horse" not in str(failure.value)
